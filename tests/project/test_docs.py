"""Runs each page of the README and docs/ as a plain script: its Python blocks and `speechshards` commands, in order."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.corpora import ROOT, STRICT

README, MANUAL = ROOT / "README.md", sorted((ROOT / "docs").rglob("*.md"))
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(python|bash)\n((?s:.*?))^```", re.MULTILINE)
COUNT_RUNS = 'open("runs", "a").write("once")\n'  # a worker must not run the script again


def program(page):
    parts = []
    for not_run, language, code in BLOCK.findall(page.read_text()):
        if not_run:
            continue
        if language == "python":
            parts.append(code)
        else:
            commands = re.findall(r"^speechshards .*", code.replace("\\\n", ""), re.MULTILINE)
            parts += [f"__import__('subprocess').run({each!r}, shell=True, check=True)\n" for each in commands]
    return "\n".join(parts)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [README, *(pytest.param(page, marks=pytest.mark.slow) for page in MANUAL if program(page))], ids=name
)
def test_the_code_runs(page, corpora, shards, hub, tmp_path):
    shutil.copytree(corpora, tmp_path / "speechshards-demo/corpora")
    shutil.copytree(shards, tmp_path / "speechshards-demo/shards")
    no_viewer = "import datasets; datasets.config.USE_PARQUET_EXPORT = False\n" * ("load_dataset" in program(page))
    (tmp_path / "page.py").write_text(COUNT_RUNS + no_viewer + program(page))
    environment = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    result = subprocess.run([*STRICT, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0 and "fork()" not in result.stderr, result.stderr[-3000:]
    assert (tmp_path / "runs").read_text() == "once"


@pytest.mark.parametrize("page", [README, *MANUAL, ROOT / "CHANGELOG.md"], ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page for page in MANUAL if f"({name(page)})" not in README.read_text()] == []
