"""Unpacking, which both converting peers need first."""

import os
import shutil
from multiprocessing import get_context
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
RATE = 16000


def unpack(data_dir: Path, root: Path) -> None:
    archives = sorted(data_dir.iterdir(), key=lambda path: path.stat().st_size, reverse=True)
    root.mkdir()
    # A corpus's tars have files in common, so only zips can be unpacked side by side.
    with get_context("fork").Pool(CORES if all(path.suffix == ".zip" for path in archives) else 1) as pool:
        pool.starmap(shutil.unpack_archive, [(path, root) for path in archives], chunksize=1)


def voicebank_pairs(root: Path) -> list[tuple[Path, Path, str]]:
    """Each noisy file with its clean side and its transcript."""
    return [
        (noisy, root / folder.name.replace("noisy", "clean") / noisy.name, (texts / f"{noisy.stem}.txt").read_text())
        for folder in root.glob("noisy_*_wav")
        for texts in [root / f"{folder.name[6:-4]}_txt"]
        for noisy in folder.glob("*.wav")
    ]
