"""The `datasets` builder of recordings with subtitles."""

from ..core.hf.builder import SourceBuilder


class SubtitlesBuilder(SourceBuilder):
    source_name = "subtitles"
