"""Running a command on a quiet machine, and printing what was found."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from .corpora import Speech

Command = Sequence[object]


@dataclass(frozen=True)
class Bench:
    corpora: dict[str, Path]
    speech: Speech
    work: Path
    repeats: int
    without: tuple[str, ...]
    hours: float
    baseline: Path | None

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.work) as name:
            yield Path(name)


def speechshards(*arguments: object) -> Command:
    return [sys.executable, "-m", "speechshards.scripts.cli", *arguments]


def contestant(name: str, *arguments: object) -> Command:
    return [sys.executable, Path(__file__).parent / "contestants" / f"{name}.py", *arguments]


def execute(command: Command, environment: Mapping[str, str] | None = None) -> str:
    result = subprocess.run(list(map(str, command)), env={**os.environ, **(environment or {})}, capture_output=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr.decode()}")
    return result.stdout.decode()


def seconds(command: Command, environment: Mapping[str, str] | None = None) -> float:
    """Of the whole command, imports included."""
    os.sync()  # or this run would pay for the last one's writes
    start = time.perf_counter()
    execute(command, environment)
    return time.perf_counter() - start


class Peaks(NamedTuple):
    seconds: float
    memory: float  # of all processes together, in MB
    disk: int  # bytes in the watched folder
    main_share: float  # of the CPU time, which more workers cannot spread


def peaks(command: Command, watched: Path | None = None, pause: float = 0.02) -> Peaks:
    """Watching costs time, unless the pauses are long."""
    os.sync()
    start, memory, disk, main, before = time.perf_counter(), 0, 0, 0.0, sum(os.times()[2:4])
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error, FileNotFoundError):
                memory = max(memory, sum(each.memory_full_info().pss for each in (process, *process.children(True))))
                main = sum(process.cpu_times()[:2])
                disk = max(disk, size_of(watched)) if watched else 0
            time.sleep(pause)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed.")
    return Peaks(time.perf_counter() - start, memory / 1e6, disk, main / (sum(os.times()[2:4]) - before))


def warm(folder: Path) -> None:
    """Bring its files into the page cache, so that no contestant waits for the disk in another's place."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def clear(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def print_table(title: str, rows: Iterable[Mapping[str, str]]) -> None:
    """As Markdown, a row as soon as it has been measured."""
    print(f"\n{title}\n")
    for number, row in enumerate(rows):
        if not number:
            print(f"| {' | '.join(row)} |\n|---|{'--:|' * (len(row) - 1)}")
        print(f"| {' | '.join(row.values())} |", flush=True)
