"""The output formats, by the names that `--to` takes: their files, and what each one's consumer can read."""

from typing import NamedTuple

from ..loaders.core.audio import CODECS, KEEP
from ..loaders.core.corpus import traits_of

SHARDS = "webdataset"
RESERVED_BY_DATASETS = "all"
LOSSY = (*(name for name, codec in CODECS.items() if codec.bitrate), KEEP)  # of the choices for --audio
_SOUNDFILE = ("flac", "wav", "opus", "ogg", "mp3")


class Format(NamedTuple):
    """The module of its name in `manifests` has `write(export)`."""

    files: tuple[str, ...]  # that it may write for a split or a merge
    needs_text: bool = False
    codecs: tuple[str, ...] = _SOUNDFILE  # that it reads. Lossless audio is given as the first, if need be
    is_plain: bool = False  # it reads only mono and 16 bits
    reads_shards: bool = False
    reads_sources: bool = True

    def file_names(self, source: str, split: str) -> list[str]:
        prefix = traits_of(source, {}).file_prefix
        prefixed = f"{prefix}-{split.replace('_', '-')}" if prefix else split
        return [file.format(source=source, split=split, prefixed=prefixed) for file in self.files]


_KALDI = ("wav.scp", "text", "utt2dur", "utt2spk", "spk2utt", "spk2gender")
_LHOTSE = ("recordings", "supervisions", "cuts")
# The first of a split's formats holds its loose audio. audiofolder leads, since it cannot refer outside its folder.
FORMATS = {
    "audiofolder": Format(
        ("{split}/metadata.parquet", "README.md"), codecs=(*_SOUNDFILE, "aiff", "au", "caf", "w64"), reads_sources=False
    ),
    "deepspeech": Format(("{prefixed}.csv", "alphabet.txt"), needs_text=True, codecs=("wav",), is_plain=True),
    "speechbrain-csv": Format(("{split}.csv",), needs_text=True),
    "speechbrain-json": Format(("{split}.json",)),
    "nemo": Format(("{split}.json", "{split}/tarred_audio_manifest.json"), reads_shards=True),
    "lhotse": Format(tuple(f"{{source}}_{kind}_{{split}}.jsonl.gz" for kind in _LHOTSE), reads_shards=True),
    "kaldi": Format(tuple(f"{{split}}/{file}" for file in _KALDI), needs_text=True, codecs=("wav",), is_plain=True),
    "fairseq": Format(
        ("{split}.tsv", "{split}.wrd", "{split}.ltr", "dict.ltr.txt"),
        codecs=("flac", "wav", "opus", "ogg"),
        needs_text=True,
        reads_shards=True,
    ),
}
