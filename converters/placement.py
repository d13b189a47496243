"""Which formats each rewritten split gets, and where the audio of its manifests lies."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from ..loaders.core.audio import KEEP, Encoding
from ..loaders.core.corpus import Source
from ..loaders.core.errors import UsageError
from ..loaders.core.format import Index
from ..loaders.core.prepare import PreparedSplit
from .formats import FORMATS, LOSSY, SHARDS
from .merges import refuse_merges
from .request import Request


class Placement(NamedTuple):
    """The fields of `Split` that say so."""

    formats: list[str]
    in_place: bool
    loose_audio: str | None
    loose_format: str | None


class Placements:
    """A split keeps the formats that it has, and gains those requested. What cannot work is refused at once."""

    def __init__(self, request: Request, old: Index | None, source: Source[Any]) -> None:
        self._request = request
        splits = old.splits if old and old.source == source.name else {}
        splits = {name: split for name, split in splits.items() if source.wants(name) or name in request.holdouts}
        self._formats = {name: request.formats.union(split.formats) for name, split in splits.items()}
        self._in_place = request.in_place or any(split.in_place for split in splits.values())
        # Only the source knows which splits are to come, so those that are new must fit in too.
        possible, encoding = request.formats.union(*self._formats.values()), request.encoding
        self._has_shards, manifests = SHARDS in possible, sorted(possible - {SHARDS})
        lossy = encoding.audio_format if encoding.bitrate else None
        is_plain = (encoding.bits, encoding.channels) == (16, "mono") and encoding.audio_format != KEEP
        self._refuse_audio(manifests, lossy, is_plain)
        if self._in_place:
            self._refuse_copies(manifests)
            if encoding.audio_format in LOSSY and not self._has_shards:
                raise UsageError(
                    "--in-place without shards stores no audio. Leave out --audio, or add --to webdataset."
                )
        refuse_merges(request, old, source, reads_shards=self._in_place and self._has_shards)

    def of(self, split: str, codec: str = KEEP) -> Placement:
        """`codec` is that of its files, where those are kept."""
        formats = self._formats.get(split, self._request.formats)
        if self._in_place and self._has_shards:
            formats |= {SHARDS}
        first = next((name for name in FORMATS if name in formats), None)
        if self._in_place or not first:
            return Placement(sorted(formats), self._in_place and bool(first), None, None)
        folder = f"{first}/{split}" if first == "audiofolder" else f"{first}/audio/{split}"
        loose_format = self._loose_format(formats)
        return Placement(sorted(formats), False, folder, codec if loose_format == KEEP else loose_format)

    def spool_encoding(self) -> Encoding:
        """It has no audio format where the source files are read in place."""
        encoding = self._request.encoding
        if self._has_shards:
            return encoding
        return replace(encoding, audio_format=None if self._in_place else self._loose_format(self._request.formats))

    def refuse_kept(self, name: str, split: PreparedSplit) -> None:
        """What --audio keep will store shows only once the files have been read."""
        if self._request.encoding.audio_format == KEEP:
            self._refuse_audio(set(self.of(name).formats) - {SHARDS}, split.codec, is_plain=True)

    def _loose_format(self, formats: frozenset[str]) -> str:
        audio = str(self._request.encoding.audio_format)
        others = (FORMATS[name].codecs[0] for name in formats - {SHARDS} if audio not in (*FORMATS[name].codecs, KEEP))
        return next(others, audio)

    def _refuse_audio(self, formats: Iterable[str], codec: str | None, is_plain: bool) -> None:
        for name in sorted(formats):
            if codec and codec not in FORMATS[name].codecs:
                raise UsageError(f"{name} cannot read {codec} audio. Give it another OUT, without that --audio.")
            if FORMATS[name].is_plain and not is_plain:
                raise UsageError(
                    f"{name} reads only mono 16-bit audio. Give it another OUT, without --bits, --channels or --audio."
                )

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
