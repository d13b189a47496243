"""The `datasets` builder of VCTK."""

from ..core.hf.builder import SourceBuilder


class VctkBuilder(SourceBuilder):
    source_name = "vctk"
