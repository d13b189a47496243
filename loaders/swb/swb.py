"""The `datasets` builder of Switchboard."""

from ..hf.builder import SourceBuilder


class SwitchboardBuilder(SourceBuilder):
    source_name = "swb"
