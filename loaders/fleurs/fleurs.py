"""The `datasets` builder of FLEURS."""

from ..core.hf.builder import SourceBuilder


class FleursBuilder(SourceBuilder):
    source_name = "fleurs"
