import json
import re
from collections import Counter

import numpy as np
import pytest

from speechshards.converters import convert
from speechshards.loaders import DataError, load_dataset
from speechshards.loaders.commonvoice.miniature import RELEASE
from speechshards.loaders.core.archives import LooseFile
from speechshards.loaders.corpus import open_folder, pack
from support.corpora import tree, upload

ARCHIVE = f"{RELEASE}-cy.tar.gz"


@pytest.fixture
def voices(copy_of):
    return copy_of("commonvoice")


def clip(number):
    return f"common_voice_cy_4100000{number}"


def with_columns(voices, names, rename=None):
    def rearrange(data):
        header, *rows = (line.split("\t") for line in data.decode().splitlines())
        places = [header.index(name) for name in names.split()]
        header = [(rename or {}).get(name, name) for name in header]
        return "".join("\t".join(row[place] for place in places) + "\n" for row in (header, *rows)).encode()

    return voices.change(".tsv", rearrange)


def test_columns_quotes_and_empty_clips(published):
    copy = published("commonvoice")
    row = copy.rows[clip(1)]
    facts = [row[key] for key in ("language", "gender", "age", "accents", "variant", "up_votes", "down_votes")]
    assert facts == ["cy", "f", "thirties", "Gogledd", None, 2, 0] and len(row["speaker_id"]) == 128
    assert row["text"] == "\"Mae hi'n bwrw glaw heddiw."
    assert copy.rows[clip(3)]["text"] == 'Dywedodd "bore da" wrthyf.'
    assert [copy.rows[clip(number)]["gender"] for number in (3, 5, 6)] == ["m", None, "non-binary"]
    assert copy.reasons == {clip(4): "empty clip"} and copy.result.index.about.language == "cy"


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r"Ble mae \"hi\"?", 'Ble mae "hi"?'),
        ('"Ble mae ""hi""?"', 'Ble mae "hi"?'),
        ('"Ble mae hi?"', '"Ble mae hi?"'),
        ("NA", "NA"),
        ("Ble\u2028mae\x85hi", "Ble mae hi"),
    ],
)
def test_sentences_as_releases_have_written_them(voices, cell, text):
    assert (
        voices.edit("/test.tsv", "Ble mae'r orsaf?", cell).packed().convert(split="test").rows[clip(6)]["text"] == text
    )


def test_an_early_release(voices, published):
    with_columns(voices, "client_id path sentence up_votes down_votes age gender accents", {"accents": "accent"})
    voices.change(".tsv", lambda data: data.replace(b".mp3", b"").replace(b"female_feminine", b"female"))
    members = {path.removeprefix(f"{RELEASE}/cy/"): data for path, data in voices.members.items()}
    rows = voices.put({"cy.tar.gz": pack("cy.tar.gz", members)}).convert().rows
    for key in ("text", "speaker_id", "language", "gender", "accents", "split"):
        assert {name: row[key] for name, row in rows.items()} == {
            name: row[key] for name, row in published("commonvoice").rows.items()
        }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Aeth y", "Aeth\ty", "line 3 has no valid up_votes"),
        ("Aeth y", "Aeth\ny", "line 3 has no valid up_votes"),
        ("\tcy\t", "\tcy\t\tmore", "line 2 has more than 13 cells"),
        ("\tsentence\t", "\tphrase\t", "with one called sentence"),
        ("\tsentence_id\t", "\tsentence\t", "with one called sentence"),
    ],
)
def test_a_row_whose_cells_have_moved_is_damage(voices, old, new, cause):
    assert re.search(f"train.tsv: .*{cause}", voices.edit("/train.tsv", old, new).packed().refusal())


def test_gaps(voices):
    voices.edit("/train.tsv", "Aeth y cwch cyn y wawr.", "").change(f"{clip(3)}.mp3", lambda _: None)
    voices.change("/dev.tsv", lambda _: None).packed().convert()
    assert voices.reasons == {clip(2): "no words", clip(3): "audio not in this copy", clip(4): "empty clip"}
    assert "tables that are not in this copy: cy/dev.tsv" in voices.summary
    assert "these splits do not list: 4 of 8" in voices.summary


def test_splits_on_request_may_overlap(voices):
    splits = voices.packed().convert(split=["train", "validated", "other", "invalidated"], to=["webdataset", "nemo"])
    counts = {name: split.utterances for name, split in splits.result.index.splits.items()}
    assert counts == {"train": 3, "validated": 6, "other": 1, "invalidated": 1}
    assert (
        len(load_dataset("commonvoice", data_dir=voices.data, split="other", cache_dir=voices.out.parent / "hf")) == 1
    )


def test_locales_together_or_apart(voices):
    other = {path.replace("/cy/", "/zh-TW/").replace("_cy_", "_zh-TW_"): data for path, data in voices.members.items()}
    other |= {
        path: data.replace(b"_cy_", b"_zh-TW_").replace(b"\tcy\t", b"\tzh-TW\t")
        for path, data in other.items()
        if ".tsv" in path
    }
    voices.packed().put({f"{RELEASE}-zh-TW.tar.gz": pack("a.tar.gz", other)}).convert()
    assert Counter(row["language"] for row in voices.rows.values()) == {"cy": 5, "zh-TW": 5}
    assert voices.result.index.about.language is None
    assert "in the language de" in voices.refusal(DataError, language="cy,de")
    voices.put({ARCHIVE: b"damage, if it were opened"}).convert(language="zh-tw")
    assert "common_voice_zh-TW_41000001" in voices.rows and len(voices.rows) == 5


def test_two_releases_are_never_mixed(voices):
    voices.packed().unpacked(lambda path: path.replace(RELEASE, "cv-corpus-17.0-2024-03-15"))
    assert "draws its splits anew" in voices.refusal(DataError)


def padded(voices, tables_first):
    """With many clips that no table lists before the others, so that a pass shows in what is read."""
    noise = np.random.default_rng(0).bytes(1 << 18)
    members = {f"{RELEASE}/cy/clips/common_voice_cy_{number}.mp3": noise for number in range(32)} | voices.members
    order = sorted(members, key=lambda path: path.endswith(".tsv") != tables_first)
    return voices.put({ARCHIVE: pack(ARCHIVE, {path: members[path] for path in order})})


@pytest.mark.parametrize(("split", "tables_first"), [(None, False), (None, True), ("dev", True)])
def test_one_pass(voices, monkeypatch, split, tables_first):
    sizes, fetch = [], LooseFile.fetch

    def counted(file, start, size):
        data = fetch(file, start, size)
        sizes.append(len(data) * (file.name == ARCHIVE))
        return data

    monkeypatch.setattr(LooseFile, "fetch", counted)
    padded(voices, tables_first).convert(split=split)
    assert sum(sizes) / (voices.data / ARCHIVE).stat().st_size < 1.2


@pytest.mark.parametrize("tables_first", [False, True])
def test_dev_and_test_alone_touch_no_other_clip(voices, tables_first):
    """Damage stops the run with its work left in OUT."""
    padded(voices.change("/dev.tsv", lambda data: data + b"damage\n"), tables_first).refusal(split=["dev", "test"])
    work = tree(voices.out)
    assert sum(data.count(b"fLaC") for name, data in work.items() if name.endswith(".audio")) == 2
    assert sum(len(json.loads(data)["keys"]) for name, data in work.items() if name.endswith(".clips")) == 2
    assert sum(map(len, work.values())) < 100_000


def test_clips_that_were_set_aside_serve_the_next_run_unless_they_are_cut_short(voices):
    voices.change("/dev.tsv", lambda data: data + b"damage\n").packed().refusal()
    (aside,) = voices.out.rglob("*.aside")
    aside.write_bytes(aside.read_bytes()[:100])
    for spooled in voices.out.rglob("*.clips"):
        spooled.unlink()
    result = convert("commonvoice", voices.data, voices.out, skip_damaged=True, workers=1, progress=False)
    assert sum(split.utterances for split in result.index.splits.values()) == 5
    assert not list(voices.out.rglob("*.aside"))


def test_into_a_bucket_with_processes(published, bucket):
    copy = published("commonvoice")
    convert("commonvoice", upload(copy.data, f"{bucket}/in"), f"{bucket}/out", workers=2, progress=False)
    assert open_folder(f"{bucket}/out").read("train/audio_0.tar") == copy.output["train/audio_0.tar"]
