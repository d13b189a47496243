"""The `datasets` builder of KsponSpeech."""

from ..hf.builder import SourceBuilder


class KsponSpeechBuilder(SourceBuilder):
    source_name = "ksponspeech"
