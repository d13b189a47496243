"""The output formats, by the names that `--to` takes, and what each one's consumer can read."""

from typing import NamedTuple

SHARDS = "webdataset"


class Format(NamedTuple):
    module: str  # has `write(export)` and `file_names(source, split)`
    needs_text: bool = False
    needs_wav: bool = False
    reads_shards: bool = False
    reads_sources: bool = True


# The first of a split's formats holds its loose audio. audiofolder leads, since it cannot refer outside its folder.
FORMATS = {
    "audiofolder": Format("audiofolder", reads_sources=False),
    "deepspeech": Format("deepspeech", needs_text=True, needs_wav=True),
    "speechbrain-csv": Format("speechbrain_csv", needs_text=True),
    "speechbrain-json": Format("speechbrain_json"),
    "nemo": Format("nemo", reads_shards=True),
    "lhotse": Format("lhotse", reads_shards=True),
    "kaldi": Format("kaldi", needs_text=True, needs_wav=True),
    "fairseq": Format("fairseq", needs_text=True, reads_shards=True),
}
