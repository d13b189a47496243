"""What users have put into an output folder, or changed there, is never lost."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import soundfile

from speechshards.converters import convert as convert_loudly
from speechshards.converters import verify
from speechshards.loaders import DataError, load_dataset
from support.corpora import run_cli, tree
from support.material import EVERY_FORMAT

convert = partial(convert_loudly, workers=1, progress=False)


class Counting(ThreadPoolExecutor):
    """Calls `before` ahead of each task."""

    def __init__(self, before=lambda: None):
        super().__init__(1)
        self.before, self.tasks = before, 0

    def submit(self, *call):
        self.tasks += 1
        self.before()
        return super().submit(*call)


def kept(out):
    return {name: data for folder in out.glob("edited-*") for name, data in tree(folder).items()}


def test_a_corrected_transcript_is_kept_when_a_split_is_added(corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path, split="train", to="nemo")
    manifest = tmp_path / "nemo/train.json"
    manifest.write_text(corrected := manifest.read_text().replace('"text": "', '"text": "corrected ', 1))
    result = run_cli("convert", "swb", corpora / "swb", tmp_path, "--split", "dev", "--to", "nemo")
    (copy,) = tmp_path.glob("edited-*/nemo/train.json")
    assert copy.read_text() == corrected and str(copy.relative_to(tmp_path)) in result.stderr
    verify(tmp_path, workers=1)


@pytest.mark.slow
@pytest.mark.parametrize("rerun", [{}, {"split": "dev"}, {"overwrite": True, "splits": "none"}], ids=str)
def test_every_file_of_every_format_is_kept(rerun, corpora, tmp_path):
    index = convert("swb", corpora / "swb", tmp_path, to=EVERY_FORMAT).index
    edited = {sidecar.name: f"my {sidecar.name}".encode() for sidecar in index.sidecars if "/" in sidecar.name}
    for name, data in edited.items():
        (tmp_path / name).write_bytes(data)
    convert("swb", corpora / "swb", tmp_path, to=EVERY_FORMAT, **rerun)
    assert kept(tmp_path) == edited


@pytest.mark.parametrize("to", ["nemo", "kaldi"], ids=["replaced", "removed"])
def test_edited_audio_is_kept(to, corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path, to="nemo")
    file = min(tmp_path.glob("nemo/audio/dev/*.flac"))
    samples, rate = soundfile.read(file)
    soundfile.write(file, samples / 2, rate)
    edited = {str(file.relative_to(tmp_path)): file.read_bytes()}
    convert("swb", corpora / "swb", tmp_path, to=to)
    assert kept(tmp_path) == edited
    convert("swb", corpora / "swb", tmp_path, to=to, overwrite=True)
    assert len(list(tmp_path.glob("edited-*"))) == 1


def put(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")


def test_a_file_in_the_way_is_named_before_any_work(corpora, tmp_path):
    request = {"split": "eval_other", "to": [*EVERY_FORMAT, "webdataset"], "merge": "eval=eval_clean+eval_other"}
    first, out = tmp_path / "first", tmp_path / "out"
    convert("ksponspeech", corpora / "ksponspeech", first, split="eval_clean", to=request["to"])
    convert("ksponspeech", corpora / "ksponspeech", shutil.copytree(first, out), **request)
    new = tree(out).keys() - tree(first).keys()
    assert len(new) > 30
    for name in *new, "eval_other", "kaldi/eval_other", "nemo/eval_other.json/notes.txt":
        put(first / name)
        with Counting() as executor, pytest.raises(DataError, match=f"{name}: is in the way"):
            convert("ksponspeech", corpora / "ksponspeech", first, executor=executor, **request)
        assert not executor.tasks and (first / name).read_text() == "mine"
        (first / name).unlink()
        for folder in (first / name).parents:
            if not any(folder.iterdir()):
                folder.rmdir()
    for name in "nemo/mine.json", "eval_other/notes.txt", "audiofolder/eval_other/notes.txt":
        put(first / name)
    convert("ksponspeech", corpora / "ksponspeech", first, **request)


@pytest.mark.parametrize("name", ["nemo/test.json", "test/audio_0.tar", "nemo/dev.json", "README.md", "test"])
def test_so_is_an_empty_folder_or_a_broken_link(name, corpora, tmp_path):
    again = partial(convert, "swb", corpora / "swb", tmp_path, to=["webdataset", "nemo"])
    again(split="dev")
    (path := tmp_path / name).unlink(missing_ok=True)
    path.symlink_to("absent") if name == "test" else path.mkdir(parents=True)
    with Counting() as executor, pytest.raises(DataError, match=f"{name}: is in the way"):
        again(split="test", executor=executor)
    assert not executor.tasks and (tmp_path / "index.json").exists()


@pytest.mark.parametrize("kind", ["manifest", "dataset"])
def test_so_it_is_where_only_the_data_names_the_splits(kind, corpora, tmp_path):
    convert("swb", corpora / "swb", tmp_path / "export", to="nemo")

    def source(split):
        if kind == "manifest":
            return "manifest", tmp_path / f"export/nemo/{split}.json"
        return (load_dataset("swb", data_dir=corpora / "swb", split=split),)

    convert(*source("dev"), tmp_path / "out")
    put(tmp_path / "out/test/audio_0.tar")
    with Counting() as executor, pytest.raises(DataError, match="is in the way"):
        convert(*source("test"), tmp_path / "out", executor=executor)
    assert not executor.tasks


def test_a_file_that_gets_in_the_way_meanwhile_costs_no_work(corpora, shards, tmp_path):
    stranger = tmp_path / "dev/audio_0.tar"
    with Counting(partial(put, stranger)) as executor, pytest.raises(DataError, match="is in the way"):
        convert("swb", corpora / "swb", tmp_path, executor=executor)
    staged = {path.parent.name: path.stat().st_ino for path in tmp_path.glob(".*/**/audio_0.tar")}
    stranger.unlink()
    convert("swb", corpora / "swb", tmp_path)
    assert staged == {path.parent.name: path.stat().st_ino for path in tmp_path.glob("*/audio_0.tar")}
    assert tree(tmp_path) == tree(shards / "swb")
