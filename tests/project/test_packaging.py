import re
import tomllib

from support.corpora import ROOT

LAYERS = ("scripts", "converters", "loaders")


def test_every_source_folder_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    assert {".".join(("speechshards", *folder.parts)) for folder in folders} <= set(listed)


def test_imports_run_one_way():
    for number, layer in enumerate(LAYERS[1:], 1):
        upward = re.compile(rf"^\s*(from|import) (\.+|speechshards\.)({'|'.join(LAYERS[:number])})\b", re.MULTILINE)
        assert [path for path in (ROOT / layer).rglob("*.py") if upward.search(path.read_text())] == []
