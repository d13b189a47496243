"""The `datasets` builder of LibriSpeech."""

from ..hf.builder import SourceBuilder


class LibriSpeechBuilder(SourceBuilder):
    source_name = "librispeech"
