"""The `datasets` builder of LJSpeech."""

from ..core.hf.builder import SourceBuilder


class LJSpeechBuilder(SourceBuilder):
    source_name = "ljspeech"
