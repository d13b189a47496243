import subprocess
import sys

import datasets
import numpy as np
import pytest
import soundfile
from datasets import Audio, Dataset

from speechshards import converters
from speechshards.loaders import DataError, load_dataset
from speechshards.loaders.core.audio import codec
from speechshards.loaders.core.sources import source_type
from speechshards.loaders.dataset import lineage

TONE = (np.sin(np.arange(1600) / 5) * 9000).astype(np.int16)
OWN = {"audio": codec.encode(TONE, 16000, "flac"), "text": "mine"}
WITH_ID = ["id", "audio", "text"]
LIBRISPEECH = source_type("librispeech").about


def convert(dataset, out, **options):
    return converters.convert(dataset, out, workers=1, progress=False, **options)


def own(streaming=False):
    rows = Dataset.from_list([OWN, OWN]).cast_column("audio", Audio(sampling_rate=16000))
    return rows.to_iterable_dataset() if streaming else rows


def quieter(row):
    return {"audio": {"array": row["audio"]["array"] / 2, "sampling_rate": 16000}}


@pytest.fixture(autouse=True)
def _own_file(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("own"))
    soundfile.write("mine.wav", TONE, 16000)


@pytest.fixture
def load(corpora):
    def load(split="dev_clean", columns=("audio", "text"), **options):
        rows = load_dataset("librispeech", data_dir=corpora / "librispeech", split=split, **options)
        return rows.select_columns(list(columns))

    return load


def unwatch(monkeypatch):
    monkeypatch.setattr(datasets.DatasetInfo, "from_merge", lineage._stock_merge)
    monkeypatch.setattr(Dataset, "add_item", lineage._stock_add_item)


@pytest.fixture(params=["watched", "stock"])
def any_program(request, monkeypatch):
    """`stock` is a program that mixes saved datasets before it imports anything of ours."""
    if request.param == "stock":
        unwatch(monkeypatch)


MIXTURES = {
    "concatenated": lambda load: datasets.concatenate_datasets([load(), own()]),
    "own first, shuffled": lambda load: datasets.concatenate_datasets([own(), load()]).shuffle(0).flatten_indices(),
    "twice": lambda load: datasets.concatenate_datasets([datasets.concatenate_datasets([load(), own()]), load()]),
    "interleaved": lambda load: datasets.interleave_datasets([load(), own()]),
    "streams concatenated": lambda load: datasets.concatenate_datasets([load(streaming=True), own(True)]),
    "streams interleaved": lambda load: datasets.interleave_datasets([load(streaming=True), own(True)]),
    "added by id": lambda load: load(columns=WITH_ID).add_item(OWN | {"id": "2024-01-05"}),
    "added by file name": lambda load: load().add_item(OWN | {"audio": "mine.wav"}),
    "added without a name": lambda load: load().add_item(OWN).shuffle(0),
    "all audio replaced": lambda load: load().map(lambda row: OWN),
    "added under a date": lambda load: load(columns=WITH_ID).add_item(OWN | {"id": "2024-01-0001"}),
    "given its info": lambda load: Dataset.from_list([OWN | {"id": "a"}], info=load(columns=WITH_ID).info),
}


@pytest.mark.parametrize("mix", MIXTURES.values(), ids=MIXTURES)
def test_a_licence_does_not_spread_to_added_audio(mix, any_program, load, tmp_path):
    result = convert(mix(load), tmp_path)
    assert result.index.about.license == "other"
    assert all(part in result.index.about.credit for part in (LIBRISPEECH.credit, "cc-by-4.0", "unknown"))
    assert any("license=" in line for line in result.account.summary())


def test_a_saved_mixture_is_not_published(load, tmp_path, hub):
    load().add_item(OWN).add_item(OWN).map(lambda row: {"text": "a"}).save_to_disk(tmp_path / "saved")
    convert(datasets.load_from_disk(tmp_path / "saved"), tmp_path / "out")
    with pytest.raises(DataError, match="not known to be open"):
        converters.push(tmp_path / "out", "tester/mixture", public=True, progress=False)
    assert not hub.repos


def test_own_files_in_place_of_the_audio_or_beside_it(load, tmp_path):
    rows = load(columns=["id", "audio"]).select([0])
    soundfile.write(path := str(tmp_path / "mine.wav"), np.resize(TONE, len(rows[0]["audio"]["array"])), 16000)
    beside = rows.add_column("mine", [path]).cast_column("mine", Audio())
    for number, mixture in enumerate((beside, beside.remove_columns("audio"))):
        assert convert(mixture, tmp_path / str(number)).index.about.license == "other"


def test_a_mixture_does_not_join_an_open_folder(any_program, load, tmp_path):
    convert({"train": load()}, tmp_path)
    with pytest.raises(DataError, match=r"license: cc-by-4\.0 there, other here"):
        convert({"dev": datasets.concatenate_datasets([load(), own()])}, tmp_path)


def test_open_shards_of_any_source_do_not_lend_their_licence(any_program, tmp_path):
    convert(own(), tmp_path / "open", license="mit")
    rows = load_dataset(tmp_path / "open", split="train").select_columns(["audio", "text"])
    assert convert(rows, tmp_path / "alone").index.about.license == "mit"
    added = [rows.add_item(OWN), rows.add_item(OWN | {"audio": "mine.wav"})]
    for number, mixture in enumerate((datasets.concatenate_datasets([rows, own()]), *added)):
        assert convert(mixture, tmp_path / str(number)).index.about.license == "other"


def test_a_row_added_to_saved_shards_shows_after_another_saving(any_program, tmp_path):
    convert(own(), tmp_path / "open", license="mit")
    rows = load_dataset(tmp_path / "open", split="train").select_columns(["audio", "text"])
    rows.add_item(OWN | {"audio": "mine.wav"}).save_to_disk(tmp_path / "saved")
    assert convert(datasets.load_from_disk(tmp_path / "saved"), tmp_path / "out").index.about.license == "other"


def test_importing_the_converters_is_enough_to_be_watched():
    program = "import datasets, speechshards.converters; print(datasets.Dataset.add_item.__code__.co_filename)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip().endswith("lineage.py")


def theirs(description="Title: Theirs"):
    rows = own()
    rows.info.license, rows.info.description, rows.info.builder_name = "mit", description, "parquet"
    return rows


def test_other_peoples_datasets_do_not_lend_their_licence(any_program, tmp_path):
    for number, mixture in enumerate((datasets.concatenate_datasets([theirs(), own()]), theirs().add_item(OWN))):
        assert convert(mixture, tmp_path / str(number)).index.about.license == "other"


def test_other_peoples_datasets_are_mixed_as_without_us(monkeypatch):
    def infos():
        pairs = [theirs(), own()], [theirs(), theirs("More")], [theirs(None), theirs(None)], [own(), own()]
        mixtures = [
            mix(pair) for pair in pairs for mix in (datasets.concatenate_datasets, datasets.interleave_datasets)
        ]
        return [rows.info for rows in (*mixtures, theirs().add_item(OWN), theirs(None).add_item(OWN))]

    watched = infos()
    unwatch(monkeypatch)
    assert watched == infos()


@pytest.mark.parametrize(("stated", "recorded"), [("cc-by-4.0", "cc-by-4.0"), ("mit", "other")])
def test_the_licence_of_added_audio_can_be_stated(stated, recorded, load, tmp_path):
    result = convert(datasets.concatenate_datasets([load(), own()]), tmp_path / "option", license=stated)
    assert not result.account.summary()
    assert result.index.about.license == recorded


PURE = {
    "renamed": lambda load: load().rename_columns({"audio": "speech", "text": "sentence"}).select([1, 0]),
    "new ids": lambda load: load().map(lambda row, number: {"id": f"u{number}"}, with_indices=True),
    "changed audio": lambda load: load(columns=WITH_ID).filter(lambda row: True).map(quieter),
    "changed stream": lambda load: load(columns=["id", "audio"], streaming=True).map(quieter),
    "two splits": lambda load: datasets.concatenate_datasets([load(), load("train_clean_100")]),
}


@pytest.mark.parametrize("change", PURE.values(), ids=PURE)
def test_a_corpus_alone_keeps_its_licence(change, any_program, load, tmp_path):
    assert convert(change(load), tmp_path).index.about == LIBRISPEECH
