"""The `speechshards` command. Each subcommand imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import json
import os
import sys
from typing import Any

import click

from ..loaders.core.errors import SpeechShardsError, UsageError
from ..loaders.core.sources import SOURCES

_split = click.option(
    "--split", multiple=True, metavar="NAME", help="Only this split; repeatable.  [default: all found]"
)
_workers = click.option("--workers", metavar="N", type=int, help="Processes to use.  [default: all usable cores]")
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SpeechShardsError as error:
            from .summary import tell

            tell(f"Error: {error}")
            ctx.exit(2 if isinstance(error, UsageError) else 1)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to go on.", err=True)
            ctx.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="speechshards")
def cli() -> None:
    """Take speech corpora from their original archives to training.

    \b
    Example:
      speechshards convert librispeech /data/LibriSpeech shards --split dev-clean --download
    """


@cli.command()
@click.argument("folder", metavar="[DIR]", default="speechshards-demo")
def demo(folder: str) -> None:
    """Generate four miniature corpora, convert and verify them.

    \b
    Example:
      speechshards demo
    """
    from .demo import run_demo

    run_demo(folder)


def _pairs(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if bare := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{bare[0]!r} is not of the form {parameter.metavar}.")
    return dict(value.split("=", 1) for value in values)


@cli.command()
@click.argument("source")
@click.argument("data_dir")
@click.argument("out")
@click.option("--to", multiple=True, metavar="FORMAT", help="What to write; repeatable.  [default: webdataset]")
@_split
@click.option(
    "--sample-rate", metavar="HZ|native", help="Resample to this rate.  [default: 16000; native for synthesis corpora]"
)
@click.option("--audio", metavar="flac|wav|opus|keep", help="The encoding. keep stores whole files.  [default: flac]")
@click.option("--bitrate", metavar="RATE", help="Of Opus, for each channel.  [default: 32k]")
@click.option("--bits", metavar="16|24", type=int, help="Of each sample.  [default: 16]")
@click.option("--channels", metavar="mono|keep", help="Mix down, or keep them all.  [default: mono]")
@click.option("--normalize", metavar="LEVEL", help="Bring each utterance to a loudness (-23LUFS) or a peak (-1dBFS).")
@click.option("--shard-size", metavar="SIZE", help="The most that a shard holds.  [default: 500MB]")
@click.option("--seed", metavar="N", type=int, help="Sets the order in the shards, and the holdouts.  [default: 0]")
@click.option("--where", metavar="CONDITION", help="Keep only the rows that meet this SQL expression.")
@click.option("--holdout", multiple=True, metavar="NAME=2%|NAME=10h", help="Take a new split from train; repeatable.")
@click.option("--by", metavar="COLUMN", help="Keep each of its values on one side of a holdout.  [default: id]")
@click.option("--append", is_flag=True, help="Add to the splits in OUT, with its settings.")
@_workers
@_scheduler
@click.option("--set", "options", multiple=True, metavar="KEY=VALUE", callback=_pairs, help="An option of SOURCE.")
@click.option("--merge", multiple=True, metavar="NAME=A+B", help="Also write one manifest for several splits.")
@click.option("--in-place", is_flag=True, help="Point manifests at the shards or the source files; copy no audio.")
@click.option("--download", is_flag=True, help="Fetch into DATA_DIR what is missing and openly available.")
@click.option("--skip-damaged", is_flag=True, help="Record damaged input in skipped.jsonl, and go on.")
@click.option("--overwrite", is_flag=True, help="Replace the requested splits in OUT.")
def convert(source: str, data_dir: str, out: str, sample_rate: str | None, **arguments: Any) -> None:
    """Convert a corpus to shards or manifests.

    DATA_DIR and OUT are folders or URLs such as s3://bucket/path. After an interruption, run the same command again.

    \b
    SOURCE       its options for --set, default first
    {sources}
    all of them  min_duration, max_duration, limit

    \b
    FORMAT is webdataset, deepspeech, speechbrain-csv, speechbrain-json, nemo, lhotse, kaldi, fairseq
    or audiofolder.

    \b
    Examples:
      speechshards convert librispeech /data/LibriSpeech shards --split dev-clean --download
      speechshards convert swb /data/swb s3://bucket/swb --to webdataset --to nemo --set tags=true
    """
    from .. import converters
    from .summary import tell_conversion

    if str(arguments["shard_size"]).isdigit() and int(arguments["shard_size"]) < 10_000:
        raise UsageError(f"--shard-size {arguments['shard_size']} would mean bytes. Add a unit, as in 500MB.")
    if sample_rate is not None:
        if "sampling_rate" in arguments["options"]:
            raise UsageError("--sample-rate and --set sampling_rate are one option. Give it once.")
        arguments["options"]["sampling_rate"] = sample_rate
    tell_conversion(converters.convert(source, data_dir, out, **arguments), out)


convert.help = str(convert.help).format(sources="\n".join(f"{name:<12} {usage}" for name, usage in SOURCES.items()))


@cli.command()
@click.argument("tars")
@click.argument("out")
@_split
@_workers
@_scheduler
@click.option("--set", "options", multiple=True, metavar="KEY=VALUE", callback=_pairs, help="Such as text_column.")
@click.option("--skip-damaged", is_flag=True, help="Record damaged samples in skipped.jsonl, and go on.")
@click.option("--overwrite", is_flag=True, help="Replace these splits in OUT.")
def index(tars: str, out: str, **arguments: Any) -> None:
    """Make other people's WebDataset tars a dataset, where they lie.

    TARS is a folder, a URL, a glob or a brace pattern. OUT gets only the index. The options for --set are those of
    `convert webdataset`. After an interruption, run the same command again.

    \b
    Example:
      speechshards index 's3://speech/emilia/EN-B{000000..001139}.tar' emilia --set text_column=json.text
    """
    from .. import converters
    from .summary import tell_conversion

    tell_conversion(converters.index(tars, out, **arguments), out)


@cli.command()
@click.argument("out")
@click.argument("table")
@click.option("--split", multiple=True, metavar="NAME", help="Look for the ids only in this split; repeatable.")
@click.option("--overwrite", is_flag=True, help="Change the values of columns that are there, such as text.")
def annotate(out: str, table: str, split: tuple[str, ...], overwrite: bool) -> None:
    """Add the columns of a CSV, TSV, JSON Lines or Parquet file to the utterances that its column id names.

    \b
    Example:
      speechshards annotate shards scores.csv
    """
    from .. import converters
    from .summary import tell_annotation

    tell_annotation(converters.annotate(out, table, split=split, overwrite=overwrite), out)


@cli.command()
@click.argument("out")
@click.option("--decode", is_flag=True, help="Also decode all audio, and check each length.")
@_workers
def verify(out: str, decode: bool, workers: int | None) -> None:
    """Check every file and utterance in OUT against its index.

    \b
    Example:
      speechshards verify s3://bucket/swb --decode
    """
    from .. import converters
    from .summary import tell_intact

    tell_intact(converters.verify(out, decode, workers=workers, progress=True), out)


@cli.command()
@click.argument("out")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
@click.option("--html", metavar="FILE", type=click.Path(dir_okay=False), help="Also write a page with audio to play.")
@click.option("--where", metavar="CONDITION", help="Also tell the hours that this SQL expression keeps and drops.")
def info(out: str, as_json: bool, html: str | None, where: str | None) -> None:
    """Describe OUT, and point out what is worth a look.

    \b
    Example:
      speechshards info shards --html report.html
    """
    from .. import converters
    from ..loaders.core.storage import open_folder
    from .summary import tell

    if html:
        open_folder(html).check_writable()
    report = converters.info(out, where=where)
    if html:
        folder, name = open_folder(html).as_file()
        folder.write(name, report.to_html().encode())
    click.echo(json.dumps(report.to_dict(), indent=1) if as_json else report.to_text())
    if html:
        tell(f"Wrote {html}.")


@cli.command()
@click.argument("out")
@click.argument("repo_id")
@click.option("--split", multiple=True, metavar="NAME", help="Only this split; repeatable.  [default: all]")
@click.option("--public", is_flag=True, help="Allow a public repository. The dataset needs an open licence.")
def push(out: str, repo_id: str, split: tuple[str, ...], public: bool) -> None:
    """Upload the shards in OUT to a private repository on the Hugging Face Hub.

    \b
    Example:
      speechshards push shards my-team/swb --split train
    """
    from .. import converters
    from .summary import tell

    pushed = converters.push(out, repo_id, split=list(split) or None, public=public)
    splits = ", ".join(pushed.splits)
    sent = f"Pushed {splits} to {pushed.url} ({pushed.uploaded_bytes / 1e6:,.1f} MB added)."
    tell(sent if pushed.committed else f"{pushed.url} already has {splits}. Nothing was changed.")


def main() -> None:
    # We do no linear algebra, and starting its threads takes longer than a small conversion.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own allocator holds on to 60 MB more
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")  # with one thread, workers can be forked
    gc.set_threshold(50_000)  # we make many objects and few cycles
    atexit.register(gc.freeze)  # collecting them on the way out would take a tenth of a second
    sys.exit(cli(prog_name="speechshards"))


if __name__ == "__main__":
    main()
