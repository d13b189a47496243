"""The `datasets` builder of Fisher English."""

from ..core.hf.builder import SourceBuilder


class FisherBuilder(SourceBuilder):
    source_name = "fisher"
