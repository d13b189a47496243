"""Prints the seconds that it takes to read every sample of some tars, undecoded: `read_tars.py READER FOLDER`."""

import sys
import time
from pathlib import Path

import webdataset


def by_webdataset(tars: list[str]) -> None:
    for _ in webdataset.WebDataset(tars, shardshuffle=False):
        pass


def as_bytes(tars: list[str]) -> None:
    for tar in tars:
        with open(tar, "rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


if __name__ == "__main__":
    reader, folder = sys.argv[1:]
    start = time.perf_counter()
    {"webdataset": by_webdataset, "bytes": as_bytes}[reader](sorted(map(str, Path(folder).glob("*.tar"))))
    print(time.perf_counter() - start)
