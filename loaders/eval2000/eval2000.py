"""The `datasets` builder of eval2000 (Hub5'00)."""

from ..core.hf.builder import SourceBuilder


class Eval2000Builder(SourceBuilder):
    source_name = "eval2000"
