"""A streamed corpus comes in the order in which its audio lies, whatever the order of its transcripts."""

import os
import random

import pytest

from speechshards.converters import convert
from speechshards.loaders import DamageError, load_dataset
from support.copies import zip_of
from support.corpora import read_shards

SIGNS = [*"()/+*.?  1a가나", ")/(", "b/", "(가)/(나)"]


def write_corpus(folder, count, more_lines=()):
    """Returns the ids in the zip's order. The lines are random markup, so many have no words."""
    rng = random.Random(3)
    ids = [f"KsponSpeech_{number:06}" for number in range(1, count + 1)]
    lines = [f"{each}.pcm :: {''.join(rng.choices(SIGNS, k=rng.randrange(1, 8)))}" for each in ids]
    rng.shuffle(lines)
    rng.shuffle(ids)
    folder.mkdir()
    (folder / "train.trn").write_text("\n".join([*lines, *more_lines]))
    members = {f"{each}.{suffix}": each.encode() * 4 for each in ids for suffix in ("pcm", "txt")}
    (folder / "KsponSpeech_01.zip").write_bytes(zip_of(members))
    return ids


def stream(folder, **options):
    return load_dataset("ksponspeech", data_dir=folder, split="train", streaming=True, **options)


@pytest.mark.parametrize("transcription", ["orthographic", "phonetic"])
def test_rows_follow_the_audio_and_have_the_text_that_convert_gives(transcription, tmp_path):
    ids = write_corpus(tmp_path / "in", 700)
    convert("ksponspeech", tmp_path / "in", tmp_path / "out", transcription=transcription, workers=1, progress=False)
    texts = {row["id"]: row["text"] for row in read_shards(tmp_path / "out")["train"]}
    assert 400 < len(texts) < 690
    rows = stream(tmp_path / "in", transcription=transcription).select_columns(["id", "text"])
    assert [(row["id"], row["text"]) for row in rows] == [(each, texts[each]) for each in ids if each in texts]
    sizes = [len(list(rows.shard(128, number))) for number in (0, 127)]
    assert sizes == [-(-len(texts) // 128), len(texts) // 128]


def test_a_bad_last_line_of_a_long_transcript_is_refused_before_the_first_row(tmp_path):
    write_corpus(tmp_path / "in", 3000, ["", "no path"])
    with pytest.raises(DamageError, match="line 3002 is not"):
        stream(tmp_path / "in")


def test_a_folder_whose_name_is_not_text_is_read(tmp_path):
    (folder := tmp_path / "in" / os.fsdecode("한글".encode("cp949"))).mkdir(parents=True)
    (folder / "KsponSpeech_000001.pcm").write_bytes(b"ab" * 99)
    (folder / "train.trn").write_text("KsponSpeech_000001.pcm :: 네")
    assert [row["text"] for row in stream(tmp_path / "in")] == ["네"]


def test_shards_are_dealt_as_they_are_with_a_limit_that_takes_every_row(tmp_path):
    """A limit needs every row looked at, and without one only the table is cut."""
    write_corpus(tmp_path / "in", 400)
    convert("ksponspeech", tmp_path / "in", out := tmp_path / "out", shard_size="50kB", workers=1, progress=False)
    assert (out / "train/audio_10.tar").exists()
    quick, slow = (load_dataset(out, split="train", streaming=True, **options) for options in ({}, {"limit": 999}))
    assert quick.num_shards == slow.num_shards == 128
    quick, slow = (each.decode(False).shuffle(seed=1, buffer_size=1) for each in (quick, slow))
    assert list(quick) == list(slow)
    assert len(list(quick)) == len(read_shards(out)["train"])
