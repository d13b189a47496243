"""What each corpus gets from the base. Other folders test the demo's four in depth; these checks cover the rest."""

import hashlib
import re

import datasets
import numpy as np
import pytest

from speechshards.converters import convert, info, push, verify
from speechshards.loaders import DataError, load_dataset
from speechshards.loaders.core.sources import source_type
from support.copies import FURTHER_CORPORA
from support.corpora import ROOT, tree
from support.material import EVERY_FORMAT
from support.proxy import FileServer

pytestmark = pytest.mark.parametrize("corpus", FURTHER_CORPORA)

NATIVE_RATES = {"ljspeech": 22050, "libritts": 24000, "vctk": 48000}
RESTRICTED = {"commonvoice", "tedlium", "fisher", "eval2000"}
LANGUAGES = {"mls": "polish", "fleurs": "en-US,ko_kr"}
AUDIO = (".wav", ".flac", ".mp3", ".sph", ".tar.gz")
TRANSCRIPTS = {
    "aishell": "v0.8.txt",
    "commonvoice": "/test.tsv",
    "eval2000": ".stm",
    "fisher": "trans/000/fe_03_00002.txt",
    "fleurs": "ko_kr/test.tsv",
    "libritts": "84_847.trans.tsv",
    "ljspeech": "metadata.csv",
    "mls": "test/transcripts.txt",
    "tedlium": "DiGarden_2010P.stm",
    "vctk": "speaker-info.txt",
}


def test_rate_and_credit(published, corpus):
    copy = published(corpus)
    assert {row["rate"] for row in copy.rows.values()} == {NATIVE_RATES.get(corpus, 16000)}
    about, card = copy.result.index.about, (copy.out / "README.md").read_text()
    assert about.license and about.credit and about.homepage and about.citation[:20] in card
    assert f"| `{corpus}` |" in (ROOT / "docs/corpora/index.md").read_text()


def test_every_output_format(published, corpus, tmp_path):
    copy = published(corpus)
    convert(corpus, copy.data, tmp_path, to=["webdataset", *EVERY_FORMAT], workers=1, progress=False)
    verify(tmp_path, decode=True, workers=1, progress=False)
    split = max(copy.result.index.splits)
    back = convert(
        "manifest", tmp_path / f"nemo/{split}.json", tmp_path.with_suffix(".back"), workers=1, progress=False
    )
    assert back.index.splits[split].utterances == copy.result.index.splits[split].utterances
    assert {path.partition("/")[0] for path in tree(tmp_path)} >= set(EVERY_FORMAT)
    assert copy.result.index.about.title in info(tmp_path).to_text()


@pytest.mark.parametrize("streaming", [False, True])
def test_load_dataset_gives_the_rows_of_the_shards(published, corpus, streaming, tmp_path):
    copy = published(corpus)
    loaded = load_dataset(f"loaders/{corpus}", data_dir=copy.data, streaming=streaming, cache_dir=tmp_path)
    assert list(loaded) == list(copy.result.index.splits)
    expected = copy.rows
    for split, rows in loaded.items():
        assert rows.features["audio"] == datasets.Audio(sampling_rate=None if corpus in NATIVE_RATES else 16000)
        for row in rows:
            stored, audio = expected.pop(row["id"]), row.pop("audio")
            assert stored["split"] == split and row == {key: stored[key] for key in row}
            assert np.array_equal(audio["array"] * 32768, stored["audio"])
    assert not expected


def test_only_open_corpora_may_be_public(published, corpus, hub):
    if corpus in RESTRICTED:
        with pytest.raises(DataError, match="must not be public"):
            push(published(corpus).out, "tester/speech", public=True)
        assert not hub.matching("^(POST|PUT)")
    else:
        assert published(corpus).result.index.about.is_open


def test_download(copy_of, corpus, tmp_path, monkeypatch):
    copy, splits = copy_of(corpus), ["dev-clean", "train-clean-100"] * (corpus == "libritts")
    options = {"language": LANGUAGES[corpus]} if corpus in LANGUAGES else {}
    downloads = source_type(corpus)(None, splits, options).downloads()
    if corpus in RESTRICTED:
        assert not downloads and "https://" in copy.refusal(DataError, download=True)
        return
    (root := tmp_path / "server").mkdir()
    with FileServer(root) as server:
        local = []
        for each in downloads:
            assert all(url.startswith("https://") for url in each.urls)
            assert re.fullmatch("md5:[0-9a-f]{32}|sha256:[0-9a-f]{64}", each.checksum)
            (root / each.name).write_bytes(data := copy.zipped()[each.name])
            checksum = f"sha256:{hashlib.sha256(data).hexdigest()}"
            local.append(each._replace(urls=[f"{server.url}/{each.name}"], size=len(data), checksum=checksum))
        monkeypatch.setattr(source_type(corpus), "downloads", lambda self: local)
        assert copy.convert(download=True, split=splits, **options).rows.keys() == copy.truth.keys()
    copy.data /= "unpacked"  # and nothing is fetched for it, now that the server is gone
    assert copy.unpacked().convert(download=True, split=splits, **options).rows.keys() == copy.truth.keys()


def test_nothing_found_says_what_was_sought(copy_of, corpus):
    assert "it should hold" in copy_of(corpus).put({"notes.txt": b"hello"}).refusal(DataError)


def test_audio_without_any_text(copy_of, corpus):
    message = copy_of(corpus).unpacked(lambda path: path.endswith(AUDIO) and path).refusal(DataError)
    assert "No transcripts found" in message or "no transcript mentions it" in message


def test_a_cut_off_archive(copy_of, corpus):
    copy = copy_of(corpus)
    name, data = max(copy.zipped().items(), key=lambda item: len(item[1]))
    assert f"/{name}: " in copy.packed().put({name: data[: len(data) // 2]}).refusal()


def test_damage_is_listed_and_every_utterance_accounted_for(copy_of, corpus):
    copy = copy_of(corpus)
    audio = next(path for path in copy.members if path.endswith(AUDIO) and "mic1" not in path)
    copy.change(audio, lambda data: data[: len(data) // 2 + 1])
    text = copy.path(TRANSCRIPTS[corpus])
    line = copy.members[text].count(b"\n") + 1
    message = copy.change(text, lambda data: data + b"not a line of this file\n").packed().refusal()
    assert f"{audio}: " in message and f"{text}: line {line} " in message
    copy.convert(skip_damaged=True)
    assert 0 < len(copy.rows) < len(copy.truth) and copy.truth.keys() <= copy.rows.keys() | copy.reasons.keys()


def test_a_text_in_another_encoding(copy_of, corpus):
    copy = copy_of(corpus)
    text = copy.path(TRANSCRIPTS[corpus])
    assert (
        f"{text}: line 1 is not UTF-8"
        in copy.change(text, lambda data: data.decode().encode("utf-16")).packed().refusal()
    )
