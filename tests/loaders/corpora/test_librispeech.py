import re
import tarfile

from speechshards.converters import verify
from speechshards.loaders.librispeech.source import SUBSETS


def flac_members(out):
    members = {}
    for shard in out.glob("*/audio_*.tar"):
        with tarfile.open(shard) as tar:
            members |= {member.name: tar.extractfile(member).read() for member in tar if member.name.endswith(".flac")}
    return members


def test_columns(librispeech):
    librispeech.change("SPEAKERS.TXT", lambda _: b"; a comment\n84   | F | dev-clean | 8.02 | |AB|Reader; one\n")
    rows = librispeech.packed().convert().rows
    row, raw_text = rows["84-8408-0001"], librispeech.truth["84-8408-0001"].raw_text
    assert [row[key] for key in ("speaker_id", "chapter_id", "gender")] == ["84", "8408", "f"]
    assert (row["text"], row["raw_text"]) == (raw_text.lower(), raw_text)
    assert rows["174-17401-0000"]["gender"] is None
    assert librispeech.convert(case="upper").rows["84-8408-0001"]["text"] == raw_text


def test_a_speaker_table_saved_by_a_spreadsheet(librispeech):
    librispeech.change("SPEAKERS.TXT", lambda _: b'84\tF\tdev-clean\n"174","M","dev-clean"\n').packed()
    assert {row["gender"] for row in librispeech.convert(split="dev-clean").rows.values()} == {"f", "m"}


def test_all_nine_subsets_even_with_the_same_ids(librispeech):
    for subset in SUBSETS:
        name = subset.replace("_", "-")
        librispeech.unpacked(lambda path: "/dev-clean/84/" in path and path.replace("dev-clean", name))  # noqa: B023
    splits = librispeech.convert().result.index.splits
    assert {name: split.utterances for name, split in splits.items()} == dict.fromkeys(SUBSETS, 5)


def test_a_folder_that_names_no_subset(librispeech):
    librispeech.unpacked(lambda path: path.replace("dev-clean", "mine"))
    assert "move it into one such as dev-clean/" in librispeech.refusal()
    assert re.search("no subset's folder: .* and 7 more", librispeech.convert(split="train-clean-100").summary)


def test_real_files_are_copied_and_verified(librispeech, samples):
    librispeech.data = samples / "librispeech"
    rows = librispeech.convert().rows
    assert flac_members(librispeech.out) == {path.name: path.read_bytes() for path in librispeech.data.rglob("*.flac")}
    assert len(rows) == 125 and not librispeech.skipped
    assert {row["split"] for row in rows.values()} == {"train_clean_5", "test_clean"}
    assert {row["gender"] for row in rows.values()} == {"f", "m"}
    verify(librispeech.out, decode=True, workers=1, progress=False)
