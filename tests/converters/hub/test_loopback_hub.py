"""The stand-in must serve the stock clients and be strict with them, or the tests that use it prove nothing."""

import subprocess
import sys

import datasets
import pytest
from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError


@pytest.mark.slow
def test_stock_push_to_hub_and_load_dataset(hub):
    rows = {"id": ["a", "b", "c"], "length": [1, 2, 3]}
    datasets.Dataset.from_dict(rows).push_to_hub("tester/rows", private=True)
    assert datasets.load_dataset("tester/rows", split="train").to_dict() == rows
    code = (
        "import datasets; datasets.config.USE_PARQUET_EXPORT = False\n"
        "print(*next(iter(datasets.load_dataset('tester/rows', streaming=True)['train'])))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "id length\n"


def test_stock_push_to_hub_leaves_a_public_repository_public(hub):
    hub.write("tester/open", {}, private=False)
    datasets.Dataset.from_dict({"id": ["a"]}).push_to_hub("tester/open", private=True)
    assert not hub.repos["tester/open"].private
    assert any(name.endswith(".parquet") for name in hub.files("tester/open"))


def test_tokens_are_enforced(hub):
    hub.part_size = 4
    hub.write("tester/secret", {})
    place = {"repo_id": "tester/secret", "repo_type": "dataset"}
    with pytest.raises(HfHubHTTPError, match="403"):
        HfApi(token=hub.read_token).upload_file(path_or_fileobj=b"three parts", path_in_repo="a.tar", **place)
    HfApi().upload_file(path_or_fileobj=b"three parts", path_in_repo="a.tar", **place)
    for token in (False, "hf_wrong"):
        with pytest.raises(HfHubHTTPError, match="401"):
            hf_hub_download(filename="a.tar", token=token, **place)
    with open(hf_hub_download(filename="a.tar", token=hub.read_token, **place), "rb") as file:
        assert file.read() == b"three parts"
