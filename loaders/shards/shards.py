"""Output folders, and repositories pushed from them, with the columns of their corpus."""

from collections.abc import Sequence

from ..core.audio import AudioFormat
from ..core.hf.builder import SourceBuilder
from .source import Shards


class ShardsBuilder(SourceBuilder):
    """The audio stays as it is stored, unless `sampling_rate` is given."""

    source_name = "shards"
    _source: Shards

    def _open(self, splits: Sequence[str]) -> Shards:
        assert self._folder
        return Shards(self._folder, splits, {"sampling_rate": None} | self._options)

    def _encoding(self) -> tuple[int | None, AudioFormat]:
        index = self._source.index
        rates = {rate for split in index.splits.values() for rate in split.sampling_rates}
        return self._source.options.sampling_rate or (rates.pop() if len(rates) == 1 else None), index.settings["audio"]
