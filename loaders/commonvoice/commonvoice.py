"""The `datasets` builder of Common Voice."""

from ..core.hf.builder import SourceBuilder


class CommonVoiceBuilder(SourceBuilder):
    source_name = "commonvoice"
