"""The `datasets` builder of LibriSpeech. Its import is absolute, because `datasets` 3 runs a copy of this file."""

from speechshards.loaders.hf.builder import SourceBuilder


class LibriSpeechBuilder(SourceBuilder):
    source_name = "librispeech"
