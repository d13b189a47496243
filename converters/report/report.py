"""`info`: what an output folder holds, and what in it deserves a look."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from ...loaders.core.format import Index
from ...loaders.core.storage import Folder, Location, open_folder
from ...loaders.core.tables.paged import PagedTable
from . import overlaps, transcripts
from .findings import Finding, Unchecked, names
from .omissions import left_out
from .profile import EVALUATION, TRAINING, Profile, role_of
from .terminal import render_text


class Report:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._index = Index.read(folder)
        splits = sorted(self._index.splits, key=lambda name: (TRAINING, EVALUATION, None).index(role_of(name)))
        table = PagedTable()
        self._profiles = [Profile.read(folder, self._index, name, table) for name in splits]
        self._training = [profile for profile in self._profiles if profile.role == TRAINING]
        self._evaluation = [profile for profile in self._profiles if profile.role == EVALUATION]
        self._unseen = transcripts.unseen_characters(self._training, self._evaluation)
        self._left_out = left_out(folder)
        results = list(self._check())
        self._findings = sorted((each for each in results if isinstance(each, Finding)), key=lambda each: each.expected)
        self._unchecked = [each for each in results if isinstance(each, Unchecked)]

    def to_dict(self) -> dict[str, Any]:
        """Only JSON values."""
        return {
            "source": self._index.source,
            "about": asdict(self._index.about),
            "settings": self._index.settings,
            "columns": [*self._index.audio_columns, *self._index.columns],
            "splits": {profile.name: profile.to_dict() for profile in self._profiles},
            "merges": self._index.merges,
            "left_out": self._left_out,
            "evaluation_only_characters": list(self._unseen),
            "findings": [asdict(finding) for finding in self._findings],
            "not_checked": [asdict(each) for each in self._unchecked],
        }

    def to_text(self) -> str:
        """Plain text with no control character but the newline. Print it as it is."""
        return render_text(self.to_dict())

    def to_html(self) -> str:
        """One page that needs no other file. Only this reads audio: a few utterances of each split."""
        from .excerpts import read_excerpts
        from .page import render_page

        excerpts = {profile.name: read_excerpts(self._folder, self._index, profile) for profile in self._profiles}
        return render_page(self.to_dict(), self._profiles, excerpts)

    def _check(self) -> Iterator[Finding | Unchecked]:
        subject = "Overlap of training and evaluation"
        if self._training and self._evaluation:
            yield from overlaps.shared(self._index, self._training, self._evaluation)
            if others := [profile for profile in self._profiles if not profile.role]:
                yield Unchecked("overlap", f"{subject}: by name, neither includes {names(others)}.")
        else:
            wanted = "dev, valid, test or eval" if self._training else "train"
            yield Unchecked("overlap", f"{subject}: no split is named like {wanted}.")
        yield from overlaps.duplicates(self._profiles)
        yield from transcripts.too_much_text(self._profiles)
        yield from transcripts.evaluation_only(self._unseen, self._training)
        yield from transcripts.empty_text(self._index, self._profiles)


def info(out: Location, *, storage_options: Mapping[str, Any] | None = None) -> Report:
    """Describe a finished output folder from its index, without reading audio."""
    return Report(open_folder(out, storage_options))
