"""`speechshards demo`: the whole path from archives to batches, on corpora that are made on the spot."""

import shlex
import sys

from ..converters import convert, verify
from ..loaders import DataError, ShardStream
from ..loaders.core.corpus.miniature import miniature, pack
from ..loaders.core.storage import DRAFT, open_folder
from .summary import tell, tell_conversion, tell_intact

DEMO_CORPORA = ("ksponspeech", "librispeech", "swb", "voicebank")


def run_demo(folder: str) -> None:
    open_folder(folder := folder.rstrip("/")).check_writable()
    for name in DEMO_CORPORA:
        data_dir, out = f"{folder}/corpora/{name}", f"{folder}/shards/{name}"
        _generate(name, data_dir)
        tell(f"$ {shlex.join(['speechshards', 'convert', name, data_dir, out])}")
        tell_conversion(convert(name, data_dir, out, progress=False), out)
        tell_intact(verify(out, decode=True), out)
        tell("")
    corpus, shards = f"{folder}/corpora/swb", f"{folder}/shards/swb"
    batch = next(iter(ShardStream(shards, "train", batch_seconds=10, rank=0, world_size=1)))
    tell(f"A training batch of Switchboard has audio of shape {batch['audio'].shape}, and text {batch['text']}.")
    tell("The audio is synthetic, and the transcripts are model-written.\n\nTry next:")
    program = sys.argv[0] if sys.argv[0].endswith("speechshards") else "speechshards"
    for command in (
        ["info", f"{folder}/shards/voicebank", "--html", f"{folder}/report.html"],
        ["convert", "swb", corpus, f"{folder}/manifests", "--to", "nemo", "--to", "kaldi"],
        ["convert", "--help"],
    ):
        tell(f"  {shlex.join([program, *command])}")
    tell("and in Python:\n  from speechshards.loaders import ShardStream, load_dataset")
    tell(f'  load_dataset("loaders/swb", data_dir={corpus!r})["train"][0]')
    tell(f'  next(iter(ShardStream({shards!r}, "train", batch_seconds=10)))')


def _generate(name: str, data_dir: str) -> None:
    """The miniatures have the real archives' names, so they must never land on a real corpus."""
    folder = open_folder(data_dir)
    archives = {archive: pack(archive, members) for archive, members in miniature(name).archives.items()}
    present = {entry.name: entry.size for entry in folder.walk() if not entry.name.endswith(DRAFT)}
    if strangers := sorted(file for file, size in present.items() if size != len(archives.get(file, b""))):
        raise DataError(f"{folder}: holds other files, such as {strangers[0]}. Give the demo a new or empty folder.")
    for archive in archives.keys() - present.keys():
        folder.write(archive, archives[archive])
