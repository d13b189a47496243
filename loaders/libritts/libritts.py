"""The `datasets` builder of LibriTTS and LibriTTS-R."""

from ..core.hf.builder import SourceBuilder


class LibriTtsBuilder(SourceBuilder):
    source_name = "libritts"
