"""The `datasets` builder of LibriSpeech."""

from ..core.hf.builder import SourceBuilder


class LibriSpeechBuilder(SourceBuilder):
    source_name = "librispeech"
