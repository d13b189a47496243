"""The `datasets` builder of Switchboard. Its import is absolute, because `datasets` 3 runs a copy of this file."""

from speechshards.loaders.hf.builder import SourceBuilder


class SwitchboardBuilder(SourceBuilder):
    source_name = "swb"
