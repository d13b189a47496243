"""The `datasets` builder of TED-LIUM 3."""

from ..core.hf.builder import SourceBuilder


class TedLiumBuilder(SourceBuilder):
    source_name = "tedlium"
