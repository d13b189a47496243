import os
import platform
import tempfile
from pathlib import Path

import click

from speechshards.loaders.core.workers.workers import usable_cores

from . import baseline, conversion, curation, formats, importing, interfaces, ranks, recipes, scaling, streaming
from .corpora import CORPORA, Speech, generate
from .measure import Bench

SUITES = {
    "convert": conversion.run,
    "recipes": recipes.run,
    "importing": importing.run,
    "stream": streaming.run,
    "encodings": formats.run,
    "interfaces": interfaces.run,
    "ranks": ranks.run,
    "curate": curation.run,
    "scale": scaling.run,
    "baseline": baseline.run,
}
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--corpus", "corpora", multiple=True, type=click.Choice(CORPORA), help="Repeatable.  [default: all]")
@click.option("--data", type=_FOLDER, help="Your corpora: a folder of archives for each, such as DATA/swb.")
@click.option("--speech", type=_FOLDER, help="Without --data: generate corpora from the WAV and FLAC files here.")
@click.option("--hours", default=3.0, show_default=True, help="The size of each generated corpus.")
@click.option("--seed", default=0, show_default=True, help="For generated corpora.")
@click.option("--repeats", default=3, show_default=True, help="Each figure is the median of this many runs.")
@click.option("--without", multiple=True, metavar="NAME", help="Leave out a peer or a row, such as lhotse.")
@click.option("--scratch", type=_FOLDER, help="Where to write. It needs five times the size of a corpus.")
@click.option("--baseline", "other", type=_FOLDER, help="Another version, from pip install --no-deps --target.")
def main(
    suites: tuple[str, ...],
    corpora: tuple[str, ...],
    data: Path | None,
    speech: Path | None,
    hours: float,
    seed: int,
    repeats: int,
    without: tuple[str, ...],
    scratch: Path | None,
    other: Path | None,
) -> None:
    """Run speechshards and its peers in turn, and print medians and ratios. SUITES default to convert and stream.

    \b
    Example:
      python -m benchmarks convert --speech /data/LibriSpeech/dev-clean --hours 30
    """
    print(f"{usable_cores()} cores, {platform.machine()}, Python {platform.python_version()}, median of {repeats}")
    if not data and not speech:
        print("The audio is synthetic, and compresses at another speed than speech. Give --speech or --data.")
    with tempfile.TemporaryDirectory(prefix="speechshards-bench-", dir=scratch) as work:
        os.environ.update(HF_HOME=f"{work}/huggingface", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
        names = [name for name in corpora or CORPORA if not data or (data / name).is_dir()]
        if not names:
            raise click.UsageError(f"{data} has no folder named {' or '.join(corpora or CORPORA)}.")
        tape, folders = Speech(speech, seed), {name: (data or Path(work, "corpora")) / name for name in names}
        if not data and (not suites or {"convert", "stream", "interfaces", "baseline"} & set(suites)):
            for name, folder in folders.items():
                generate(name, folder, hours, tape)
        for suite in suites or ("convert", "stream"):
            SUITES[suite](Bench(folders, tape, Path(work), repeats, without, hours, other))


main(prog_name="python -m benchmarks")
