"""The `datasets` builder of KsponSpeech."""

from ..core.hf.builder import SourceBuilder


class KsponSpeechBuilder(SourceBuilder):
    source_name = "ksponspeech"
