"""The `datasets` builder of VoiceBank."""

from ..core.hf.builder import SourceBuilder


class VoiceBankBuilder(SourceBuilder):
    source_name = "voicebank"
