"""The `datasets` builder of KsponSpeech. Its import is absolute, because `datasets` 3 runs a copy of this file."""

from speechshards.loaders.hf.builder import SourceBuilder


class KsponSpeechBuilder(SourceBuilder):
    source_name = "ksponspeech"
