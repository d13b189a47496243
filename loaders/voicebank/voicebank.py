"""The `datasets` builder of VoiceBank."""

from ..hf.builder import SourceBuilder


class VoiceBankBuilder(SourceBuilder):
    source_name = "voicebank"
