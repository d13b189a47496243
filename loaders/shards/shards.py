"""Output folders, and repositories pushed from them, with the columns of their corpus."""

from collections.abc import Sequence

from datasets import Audio

from ..core.audio import KEEP, Encoding
from ..core.hf.builder import SourceBuilder
from ..core.hf.streaming import PARTS, Plan, log_summary
from ..core.prepare import Account
from .source import Shards
from .stretches import stretches


class ShardsBuilder(SourceBuilder):
    """The audio stays as it is stored, unless `sampling_rate` is given."""

    source_name = "shards"
    _source: Shards

    def _open(self, splits: Sequence[str]) -> Shards:
        assert self._folder
        return Shards(self._folder, splits, {"sampling_rate": None} | self._options, self._storage_options)

    def _plan(self) -> Plan:
        if (source := self._source).options.limit:  # it goes by id
            return super()._plan()
        account = Account()
        for note in source.notes():
            account.record(note)
        log_summary(source, account)
        return {split: list(stretches(source, split, PARTS)) for split in source.sharded_splits()}

    def _encoding(self) -> Encoding:
        is_mixed = any(split.shards and not split.codec for split in self._source.index.splits.values())
        if (rate := self._source.options.sampling_rate) or is_mixed:
            stored = self._source.stored_as()
            return Encoding(rate, "flac", **{key: stored[key] for key in ("bits", "channels") if key in stored})
        return Encoding(None, KEEP)

    def _audio_feature(self) -> Audio:
        rate, channels = self._source.index.sampling_rate, self._source.index.channels
        return Audio(sampling_rate=self._source.options.sampling_rate or rate, num_channels=channels)
