"""Which formats each rewritten split gets, and where the audio of its manifests lies."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..loaders.core.audio import AudioFormat
from ..loaders.core.corpus import Source
from ..loaders.core.errors import UsageError
from ..loaders.core.format import Index
from .formats import FORMATS, SHARDS
from .merges import refuse_merges
from .request import Request


class Placement(NamedTuple):
    """The fields of `Split` that say so."""

    formats: list[str]
    in_place: bool
    loose_audio: str | None
    loose_format: AudioFormat | None


class Placements:
    """A split keeps the formats that it has, and gains those requested. What cannot work is refused at once."""

    def __init__(self, request: Request, old: Index | None, source: Source[Any]) -> None:
        self._request = request
        splits = old.splits if old and old.source == source.name else {}
        splits = {name: split for name, split in splits.items() if source.wants(name)}
        self._formats = {name: request.formats.union(split.formats) for name, split in splits.items()}
        self._in_place = request.in_place or any(split.in_place for split in splits.values())
        # Only the source knows which splits are to come, so those that are new must fit in too.
        self._possible = [request.formats, *self._formats.values()]
        self._has_shards = any(SHARDS in formats for formats in self._possible)
        if self._in_place:
            self._refuse_copies(name for name in FORMATS if any(name in formats for formats in self._possible))
        refuse_merges(request, old, source, reads_shards=self._in_place and self._has_shards)

    def of(self, split: str) -> Placement:
        formats = self._formats.get(split, self._request.formats)
        if self._in_place and self._has_shards:
            formats |= {SHARDS}
        first = next((name for name in FORMATS if name in formats), None)
        if self._in_place or not first:
            return Placement(sorted(formats), self._in_place and bool(first), None, None)
        folder = f"{first}/{split}" if first == "audiofolder" else f"{first}/audio/{split}"
        return Placement(sorted(formats), False, folder, self._loose_format(formats))

    def spool_format(self) -> AudioFormat | None:
        """None where the source files are read in place."""
        if self._has_shards:
            return self._request.audio
        if self._in_place:
            return None
        return self._loose_format(self._request.formats)

    def _loose_format(self, formats: frozenset[str]) -> AudioFormat:
        return next(filter(None, (FORMATS[name].audio for name in formats - {SHARDS})), self._request.audio)

    def _refuse_copies(self, formats: Iterable[str]) -> None:
        for name in formats:
            if not (FORMATS[name].reads_shards if self._has_shards else FORMATS[name].reads_sources):
                raise UsageError(
                    f"{name} cannot read {'the shards' if self._has_shards else 'source files'} in place, and "
                    + (
                        "needs a copy of the audio. Leave out --in-place, or give it another OUT."
                        if self._request.in_place
                        else "this OUT was made with --in-place. Give it another OUT."
                    )
                )
