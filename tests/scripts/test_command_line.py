import subprocess
import sys

import pytest
from click.testing import CliRunner

from speechshards.scripts.cli import cli
from support.corpora import run_cli, tree

HEAVY = ("torch", "torchcodec", "datasets", "webdataset")


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("command", [[], *([name] for name in cli.commands)])
def test_every_help_has_an_example(command):
    result = invoke(*command, "--help")
    assert result.exit_code == 0
    assert " ".join(["speechshards", *command]) in result.stdout.partition("Example")[2]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "speechshards.scripts.cli", "--help"]
    imported = {
        line.split()[-1] for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "click" in imported and not imported & {*HEAVY, "numpy", "pyarrow"}


def test_the_demo_needs_no_torch_and_can_run_twice(shards, tmp_path):
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({HEAVY})); from speechshards.scripts.cli import main; main()"
    )
    first = subprocess.run([sys.executable, "-c", program, "demo"], cwd=tmp_path, capture_output=True, text=True)
    assert (first.returncode, first.stdout, first.stderr.count("is intact")) == (0, "", 4), first.stderr
    assert tree(tmp_path / "speechshards-demo/shards") == tree(shards)
    assert run_cli("demo", cwd=tmp_path).stderr.count("already up to date") == 4
    suggestions = [line.split()[1:] for line in first.stderr.splitlines() if line.startswith("  speechshards ")]
    assert suggestions and [run_cli(*each, cwd=tmp_path).returncode for each in suggestions] == [0] * len(suggestions)


def test_the_demo_never_replaces_a_real_corpus(tmp_path):
    archive = tmp_path / "corpora/librispeech/dev-clean.tar.gz"
    archive.parent.mkdir(parents=True)
    archive.write_bytes(b"the real one")
    assert (invoke("demo", tmp_path).exit_code, archive.read_bytes()) == (1, b"the real one")


def test_convert_ends_with_a_table_on_standard_error(corpora, tmp_path):
    result = invoke("convert", "swb", corpora / "swb", tmp_path, "--set", "limit=train:5", "--workers", 1)
    lines = [line.split() for line in result.stderr.splitlines()]
    assert (result.exit_code, result.stdout) == (0, "")
    assert lines[0] == ["split", "utterances", "hours", "shards", "formats"]
    assert [line[:2] for line in lines[1:4]] == [["train", "5"], ["dev", "6"], ["test", "6"]]
    assert "Left out: 19 (over the limit)\nLeft out: 12 (no words)" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--to parquet", "no format 'parquet'. Choose from: webdataset"),
        ("--split eval", "no split 'eval'. Choose from: train, dev, test"),
        ("--set tag=true", "no option 'tag'"),
        ("--set tags", "KEY=VALUE"),
        ("--set tags=maybe", "expected true or false"),
        ("--sample-rate 16", "a rate in Hz"),
        ("--shard-size big", "such as 500MB"),
        ("--shard-size 500", "Add a unit"),
        ("--workers 0", "1 or more"),
        ("--merge all=dev+test", "apply to manifests"),
    ],
)
def test_wrong_usage_exits_2_and_writes_nothing(options, message, corpora, tmp_path):
    result = invoke("convert", "swb", corpora / "swb", tmp_path / "out", *options.split())
    assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_an_empty_name_is_not_taken_for_another_folder(corpora, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folders in (corpora / "swb", ""), ("", tmp_path / "out"):
        assert invoke("convert", "swb", *folders).exit_code == 2


def test_filters_that_leave_nothing_take_the_blame(corpora, tmp_path):
    result = invoke("convert", "swb", corpora / "swb", tmp_path, "--set", "min_duration=100", "--workers", 1)
    assert result.exit_code == 1 and "widen" in result.stderr and "ldc" not in result.stderr


def test_names_in_messages_cannot_drive_the_terminal(tmp_path):
    result = run_cli("verify", tmp_path / "\x1b[2Jout")
    assert result.returncode == 1 and r"\x1b[2Jout" in result.stderr
