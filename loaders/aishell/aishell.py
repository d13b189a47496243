"""The `datasets` builder of AISHELL-1."""

from ..core.hf.builder import SourceBuilder


class AishellBuilder(SourceBuilder):
    source_name = "aishell"
