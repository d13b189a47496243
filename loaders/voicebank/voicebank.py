"""The `datasets` builder of VoiceBank. Its import is absolute, because `datasets` 3 runs a copy of this file."""

from speechshards.loaders.hf.builder import SourceBuilder


class VoiceBankBuilder(SourceBuilder):
    source_name = "voicebank"
