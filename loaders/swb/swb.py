"""The `datasets` builder of Switchboard."""

from ..core.hf.builder import SourceBuilder


class SwitchboardBuilder(SourceBuilder):
    source_name = "swb"
