"""The `datasets` builder of Multilingual LibriSpeech."""

from ..core.hf.builder import SourceBuilder


class MlsBuilder(SourceBuilder):
    source_name = "mls"
