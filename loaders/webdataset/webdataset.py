"""The `datasets` builder of other people's tars."""

from ..core.hf.builder import SourceBuilder


class WebDatasetBuilder(SourceBuilder):
    source_name = "webdataset"
    knows_columns = False
