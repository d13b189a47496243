"""Corpora in `<subset>/<speaker>/<chapter>/`, cut from the same audiobooks. Their archives have the same names."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa

from ...errors import DataError
from ..corpus import Corpus
from ..inventory import Inventory, Role
from ..options import Options
from ..splits import split_name
from ..utterance import Finding, Note, damage

_NO_SUBSET, _OTHER = "?", "other"
_NOT_SPEECH = ("intro_disclaimers", "original_books", "original_mp3", "raw_metadata")
_TRANSCRIPT = re.compile(r"\d+[-_]\d+\.trans\.(txt|tsv)")
_SPEAKER = r'"?(\d+)[ |,;"]+([FMfm])\b.*'


class LibriVoxCorpus[OptionsT: Options](Corpus[OptionsT]):
    @abstractmethod
    def role_in_chapter(self, folder: str, name: str) -> Role | None:
        """From a path in lower case. The subset is put before the role's name."""

    @abstractmethod
    def read_chapters(self, inventory: Inventory, genders: dict[str, str]) -> Iterator[Finding]: ...

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"chapter_id": pa.string(), "gender": pa.string()}

    def needs_archive(self, stem: str) -> bool:
        return stem not in _NOT_SPEECH and (stem not in self._subsets() or self.wants(stem))

    def role(self, path: str) -> Role | None:
        folder, _, name = path.lower().rpartition("/")
        if name == "speakers.txt":  # a relative's table serves too
            top = folder.rpartition("/")[2]
            return Role("text", "speakers", rank=top.startswith("libri") and not top.startswith(self.name))
        role, subset = self.role_in_chapter(folder, name), _subset_of(folder, self._subsets())
        if subset == _NO_SUBSET:
            return role._replace(name=f"{subset}/{role.name}") if role and role.kind == "audio" else None
        if not self.wants(subset):
            return None
        if role:
            return role._replace(name=f"{subset}/{role.name}")
        return Role("text", f"{_OTHER}/{subset}/{path}") if _TRANSCRIPT.fullmatch(name) else None

    def texts_in_subsets(self, inventory: Inventory) -> Iterator[tuple[str, str]]:
        """Each name with its subset."""
        return ((name, subset) for name in inventory.texts if (subset := name.partition("/")[0]) in self._subsets())

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        yield from self._relatives(inventory)
        speakers = self.matches(inventory, "speakers", _SPEAKER, "<speaker> | <F or M> | ...", comment=";")
        yield from self.read_chapters(inventory, {match[1]: match[2].lower() for match in speakers})
        for name in inventory.audio.unclaimed():
            (subset, _, utterance_id), file = name.partition("/"), inventory.audio[name]
            if subset != _NO_SUBSET:
                chapter = re.split("[-_]", utterance_id)[:2]
                yield self.untranscribed(inventory, file, f"{subset}/{'-'.join(chapter)}", utterance_id, subset)
            elif any(f"{subset}/{utterance_id}" in inventory.audio for subset in self._subsets()):
                continue  # a copy
            elif self.requested:
                yield Note("recordings passed over, since they are in no subset's folder", file.path)
            else:
                cause = "no folder above it names its subset; move it into one such as dev-clean/"
                yield damage(file.path, cause, utterance_id)

    def _relatives(self, inventory: Inventory) -> Iterator[Note]:
        """Subsets that are there only in another corpus's form."""
        ours = {subset for _, subset in self.texts_in_subsets(inventory)}
        others = (name.split("/", 2)[1:] for name in inventory.texts if name.startswith(f"{_OTHER}/"))
        for subset, path in dict(others).items():
            if subset not in ours:
                folder = path.rsplit("/", 3)[0]
                if self.requested or not ours:
                    raise DataError(
                        f"{folder} is not {self.about.title}, but a relative whose archives have the same names. Give "
                        f"that as SOURCE, and each its own folder. For {self.name}, {self.sought()}"
                    )
                yield Note(
                    "subsets passed over, since they are a relative's, whose archives have the same names", folder
                )

    def _subsets(self) -> tuple[str, ...]:
        return tuple(self.known_splits() or ())


@lru_cache(maxsize=256)
def _subset_of(folder: str, subsets: tuple[str, ...]) -> str:
    """The nearest folder or archive that is named after one."""
    pattern = rf"(?s).*(?<![a-z0-9])({'|'.join(sorted(subsets, reverse=True))})(?!_?\d)"
    return found[1] if (found := re.match(pattern, split_name(folder))) else _NO_SUBSET
