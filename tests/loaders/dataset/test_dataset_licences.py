"""An open licence survives only where nothing can have been added. A restriction always does."""

import datasets
import numpy as np
import pytest
from datasets import Audio, Dataset

from speechshards import converters
from speechshards.loaders import DataError, load_dataset

OWN = {"audio": {"array": np.full(1600, 0.25), "sampling_rate": 16000}, "text": "mine"}


def convert(dataset, out, **options):
    return converters.convert(dataset, out, workers=1, progress=False, **options)


def stored():
    return OWN | {"audio": Audio().encode_example(OWN["audio"])["bytes"]}


def own():
    return Dataset.from_list([stored(), stored()]).cast_column("audio", Audio(sampling_rate=16000))


def saved(rows):
    rows.save_to_disk("saved")
    return datasets.load_from_disk("saved")


@pytest.fixture
def load(corpora, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(split="dev_clean", corpus="librispeech", **options):
        return load_dataset(corpus, data_dir=corpora / corpus, split=split, **options).select_columns(["audio", "text"])

    return load


@pytest.fixture
def declared(shards):
    return convert(load_dataset(shards / "librispeech", split="dev_clean"), "plain").index.about


UNCHANGED = {
    "filtered": lambda load: load().filter(lambda row: True).shuffle(0),
    "renamed": lambda load: load().rename_columns({"audio": "speech", "text": "sentence"}).select([0]),
    "resampled": lambda load: load().cast_column("audio", Audio(sampling_rate=8000)),
    "two splits": lambda load: datasets.concatenate_datasets([load(), load("train_clean_100")]),
}
CHANGED = {
    "concatenated": lambda load: datasets.concatenate_datasets([load(), own()]),
    "concatenated and flattened": lambda load: datasets.concatenate_datasets([own(), load()]).flatten_indices(),
    "concatenated with a saved one": lambda load: datasets.concatenate_datasets([load(), saved(own())]),
    "interleaved": lambda load: datasets.interleave_datasets([load(), own()]),
    "streams": lambda load: datasets.concatenate_datasets([load(streaming=True), own().to_iterable_dataset()]),
    "another split": lambda load: {"train": load(), "dev": own()},
    "added": lambda load: load().add_item(stored()),
    "added and saved": lambda load: saved(load().add_item(stored())),
    "mapped": lambda load: load().map(lambda row: OWN),
    "transformed": lambda load: load().with_transform(lambda rows: rows | {"audio": [OWN["audio"]]}),
    "given its info": lambda load: Dataset.from_list([stored()], info=load().info),
}


@pytest.mark.parametrize("change", UNCHANGED.values(), ids=UNCHANGED)
def test_a_corpus_alone_keeps_its_licence(change, load, declared):
    assert declared.license == "cc-by-4.0"
    assert convert(change(load), "out").index.about == declared


@pytest.mark.parametrize("change", CHANGED.values(), ids=CHANGED)
def test_an_open_licence_does_not_spread_to_other_audio(change, load):
    result = convert(change(load), "out")
    assert result.index.about.license is None and "Panayotov" in result.index.about.credit
    assert any("license=cc-by-4.0" in line for line in result.account.summary())
    with pytest.raises(DataError, match="licence is unknown"):
        converters.push("out", "tester/mixture", public=True)


def test_the_licence_can_be_stated_again(load, declared):
    mixture = datasets.concatenate_datasets([load(), own()])
    result = convert(mixture, "same", license="cc-by-4.0")
    assert result.index.about == declared and not result.account.summary()
    about = convert(mixture, "unlike", license="mit").index.about
    assert about.license == "other" and "cc-by-4.0; mit" in about.credit


def test_a_mixture_does_not_join_an_open_folder(load):
    convert({"train": load()}, "out")
    with pytest.raises(DataError, match=r"license: cc-by-4\.0 there"):
        convert({"dev": datasets.concatenate_datasets([load(), own()])}, "out")


@pytest.mark.parametrize("streaming", [False, True])
def test_a_mixture_with_licensed_audio_is_restricted(streaming, load):
    free, licensed = load(streaming=streaming), load("dev", "swb", streaming=streaming)
    for number, mixture in enumerate([datasets.concatenate_datasets([free, licensed]), {"a": free, "b": licensed}]):
        about = convert(mixture, f"out{number}", license="cc-by-4.0").index.about
        assert (about.license, about.restricted) == ("other", True) and "Panayotov" in about.credit


def test_the_cache_says_whose_rows_it_holds(load):
    mixture = datasets.concatenate_datasets([load(), load("dev", "swb")], info=load().info)
    assert convert(mixture, "out").index.about.restricted


@pytest.mark.parametrize(
    ("wording", "stated", "recorded"),
    [
        ("", None, None),
        ("", "mit", "mit"),
        ("CC BY 4.0", None, None),
        ("CC BY 4.0", "cc-by-4.0", "cc-by-4.0"),
        ("cc-by-nc-4.0", None, "cc-by-nc-4.0"),
        ("cc-by-nc-4.0", "mit", "other"),
        ("Ask us (first).", None, "other"),
    ],
)
def test_other_peoples_licences(wording, stated, recorded, tmp_path):
    (rows := own()).info.license = wording
    about = convert(rows, tmp_path, license=stated).index.about
    assert (about.license, about.restricted) == (recorded, False)
    assert recorded != "other" or wording in about.credit
