"""Whatever else could write to the Hub would go past the guards of `push`."""

from pathlib import Path

import pytest
from huggingface_hub import HfFileSystem

from speechshards.converters import convert
from speechshards.loaders import UsageError, load_dataset
from speechshards.loaders.core.storage import Download, fetch, open_folder
from speechshards.loaders.swb.swb import SwitchboardBuilder
from support.corpora import run_cli

REPO = "tester/public"
URL = f"hf://datasets/{REPO}/swb"
SPELLINGS = [
    (URL, {}),
    (Path(URL), {}),
    (URL.replace("hf:", "HF:"), {}),
    (f" {URL}", {}),
    (f"hf://datasets/{REPO}@main/swb/", {}),
    (f"hf://{REPO}", {}),
    (f"hf://spaces/{REPO}", {}),
    (f"hf://buckets/{REPO}", {}),
    (f"simplecache::{URL}", {}),
    (f"simplecache::filecache::{URL}", {}),
    (f"dir://swb::hf://datasets/{REPO}", {}),
    (f"zip://swb::{URL}.zip", {}),
    (f"simplecache://datasets/{REPO}/swb::hf", {}),
    (f"generic://{URL}", {}),
    (f"simplecache://datasets/{REPO}/swb", {"target_protocol": "hf"}),
    (f"memory://datasets/{REPO}/swb", {"protocol": "hf"}),
    ("dir://swb", {"fo": f"datasets/{REPO}", "target_protocol": "hf"}),
    ("zip://swb", {"fo": f"{URL}.zip"}),
]


@pytest.fixture(autouse=True)
def nothing_is_asked(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub.write(REPO, {}, private=False)
    yield
    assert not hub.requests and not list(tmp_path.iterdir())


def refused():
    return pytest.raises(UsageError, match="speechshards push")


@pytest.mark.parametrize(("out", "options"), SPELLINGS, ids=str)
def test_the_hub_is_refused_as_out(corpora, out, options):
    with refused():
        convert("swb", corpora / "swb", out, out_storage_options=options)


def test_so_is_its_web_address_and_a_client_that_wraps_it(corpora, hub):
    with refused():
        convert("swb", corpora / "swb", f"{hub.url}/datasets/{REPO}")
    for url, options in ("dir://swb", {"fo": "datasets"}), (f"simplecache://datasets/{REPO}", {}):
        with refused():
            convert("swb", corpora / "swb", url, out_storage_options=options | {"fs": HfFileSystem()})


def test_it_is_refused_before_the_input_is_opened():
    with refused():
        convert("shards", f"hf://datasets/{REPO}", URL)


def test_no_command_writes_there(corpora, shards):
    for arguments in (
        ["convert", "swb", corpora / "swb", URL],
        ["info", shards / "swb", "--html", f"{URL}.html"],
        ["demo", URL],
    ):
        result = run_cli(*arguments)
        assert result.returncode == 2 and "speechshards push" in result.stderr


def test_no_dataset_is_cached_or_converted_there(corpora):
    with refused():
        load_dataset("loaders/swb", data_dir=corpora / "swb", cache_dir=URL)
    with refused():
        SwitchboardBuilder(data_dir=corpora / "swb").download_and_prepare(URL, file_format="parquet")
    with refused():
        convert(load_dataset("loaders/swb", data_dir=corpora / "swb", split="dev"), URL)


def test_nothing_is_downloaded_to_it(hub):
    with refused():
        fetch(Download("a.zip", [f"{hub.url}/a.zip"], 1, "md5:0", "a"), open_folder(URL))


def test_a_folder_there_cannot_be_changed():
    folder = open_folder(URL)
    with refused():
        folder.write("a", b"")
    with refused(), folder.create("a"):
        pass
    with refused():
        folder.copy("a", "b", 1)
    with refused():
        folder.remove("a")
