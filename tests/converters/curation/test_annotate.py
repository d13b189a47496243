"""The sentences are model-written."""

import shutil
from functools import partial

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from speechshards.converters import info, push, verify
from speechshards.loaders import DataError, ShardStream, load_dataset, register
from speechshards.loaders.corpus import open_folder
from support.corpora import ROOT, read_shards, run_cli, tree, upload
from support.curating import annotate, column, convert, tars
from support.renames import interrupted_at


def test_a_new_column_changes_no_shard_and_reaches_the_readers(out, tmp_path):
    before, ids = tars(out), sorted(column(out, "id", "dev"))
    (tmp_path / "scores.csv").write_text("id,wer\n" + "".join(f"{each},{n / 4}\n" for n, each in enumerate(ids[1:])))
    assert f"Added wer to {len(ids) - 1} of 36" in run_cli("annotate", out, tmp_path / "scores.csv").stderr
    expected = dict.fromkeys(column(out, "id")) | {each: n / 4 for n, each in enumerate(ids[1:])}
    assert tars(out) == before and "wer" in info(out).to_dict()["columns"]
    assert {row["id"]: row["wer"] for rows in load_dataset(out).values() for row in rows} == expected
    register()
    assert len(datasets.load_dataset(str(out), split="dev")) == len(ids)
    convert("shards", out, tmp_path / "again")
    assert {row["id"]: row["wer"] for rows in read_shards(tmp_path / "again").values() for row in rows} == expected
    verify(out, workers=1)


def saved(kind, frame, path):
    if kind == "parquet":
        frame.to_parquet(path)
    elif kind == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif kind == "tsv":
        frame.to_csv(path, sep="\t")
    elif kind == "csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    return path


@pytest.mark.parametrize(
    "kind", ["csv", "tsv", "spreadsheet", "jsonl", "parquet", "frame", "indexed", "arrow", "dataset"]
)
def test_every_kind_of_table_gives_the_same(kind, tmp_path, week):
    manifest = week(range(3))
    manifest.write_text(manifest.read_text().replace("\nu", "\n"))
    convert("manifest", manifest, out := tmp_path / "out")
    values = {"id": ["002", "000", "001"], "wer": [0.25, None, 1.5], "count": [3, -4, 5], "good": [True, False, True]}
    values |= {"code": ["007", "8", "9"], "remark": ['a "b", c', "é;\nf", None]}
    frame = pd.DataFrame(values)
    objects = {"frame": frame, "indexed": frame.set_index("id"), "arrow": pa.table(values)}
    objects["dataset"] = datasets.Dataset.from_dict(values)
    annotate(out, objects[kind] if kind in objects else saved(kind, frame, tmp_path / "table"))
    stored = pq.read_table(out / "train/index.parquet").select(values).sort_by("id")
    assert stored.equals(pa.table(values).sort_by("id"))


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\r\nid;snr;day\r\nA;-1,5;2026-01-31\r\nB;2;\r\n",
        "Scores, by id of utterance\n,,\nID,snr,day,,\nA,-1.5,2026-01-31,,\n  \n,,\nB,2,,,\n",
        'id, snr, day\rA, \N{MINUS SIGN}1.5, "2026-01-31"\rB, 2,\r',
        "id\tsnr\tday\nA\t-1.5\t2026-01-31\r\nid\tsnr\tday\nB\t2\t",
        '{"id": "A", "snr": -1.5, "day": "2026-01-31"}\n\n{"snr": 2, "id": "B"}',
        '{"id": "A", "snr": -1.5, "day": "2026-01-31"}\r\n{"id": "B", "snr": 2, "day": NaN}',
    ],
    ids=["sep line", "title and blank rows", "spaces and a minus sign", "joined files", "json", "json with NaN"],
)
def test_a_table_as_people_save_it(content, week, tmp_path):
    convert("manifest", week(range(2)), out := tmp_path / "out")
    (table := tmp_path / "a [1]*.gz").write_bytes(content.replace("A", "u000").replace("B", "u001").encode())
    assert annotate(out, table).added == ["snr", "day"]
    assert column(out, "snr") == {"u000": -1.5, "u001": 2} and column(out, "day") == {
        "u000": "2026-01-31",
        "u001": None,
    }


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_end_of_a_long_file_has_its_say(kind, week, tmp_path):
    convert("manifest", week(range(2)), out := tmp_path / "out")
    lines = ["id,snr,note\nu000,1,", "u001,0.5,late", "u001"]
    if kind == "jsonl":
        lines = ['{"id": "u000", "snr": 1}', '{"id": "u001", "snr": 0.5, "note": "late"}', "{"]
    (table := tmp_path / "table").write_text(text := lines[0] + f"\n{' ' * 9999}" * 500 + f"\n{lines[1]}\n")
    annotate(out, table)
    assert (column(out, "snr"), column(out, "note")) == ({"u000": 1, "u001": 0.5}, {"u000": None, "u001": "late"})
    table.write_text(text + lines[2])
    with pytest.raises(DataError, match=f"line {text.count('\n') + 1} "):
        annotate(out, table)


@pytest.mark.parametrize("kind", ["parquet", "frame", "indexed", "arrow"])
def test_a_filtered_frame_with_failed_scores(kind, out, tmp_path):
    ids = sorted(column(out, "id"))[:4]
    frame = pd.DataFrame({"id": ids, "mos": np.array([4, np.nan, 0, 1], np.float16)}).iloc[[0, 1, 3]]
    objects = {"frame": frame, "indexed": frame.set_index("id", drop=False)}
    objects["arrow"] = pa.table({"id": list(frame.id), "mos": [4, np.nan, 1]})
    assert annotate(out, objects[kind] if kind in objects else saved(kind, frame, tmp_path / "table")).added == ["mos"]
    assert [each for batch in ShardStream(out, "dev+test+train", where="mos > 3") for each in batch["id"]] == ids[:1]


def test_gaps_in_a_table_erase_no_transcript(out, tmp_path):
    texts = column(out, "text")
    first, second, *_ = texts
    (table := tmp_path / "mended.csv").write_text(f"id,text,speaker_id\n{first},mended,\n{second},,007\n")
    assert annotate(out, table, overwrite=True).changed == 2
    assert column(out, "text") == texts | {first: "mended"} and column(out, "speaker_id")[second] == "007"


def test_a_scored_dataset_can_be_given_whole(out):
    scored = load_dataset(out, split="dev").map(lambda text: {"letters": len(text)}, input_columns="text")
    done = annotate(out, scored)
    assert (done.added, done.changed) == (["letters"], 0)
    assert column(out, "letters", "dev") == {key: len(text) for key, text in column(out, "text", "dev").items()}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,wer\nA,1\nnobody,2\n", "names 'nobody', which .* does not have"),
        ("id,wer\nA,1\nB,1\nA,2\n", "lists 'sw.*' more than once"),
        ("key,wer\nA,1\n", "has no column id"),
        ("id,wer\nA,0.5\nB,1\nnobody,failed\n", "has 'failed' among its numbers"),
        ("id\tcount\nA\t1.200\nB\t5\n", "decimal marks or thousands marks"),
        ("id,wer\nA,0,25\n", "line 2 has 3 cells"),
        ("Scores\n\nid,wer\nA,1\n\nB\n", "line 6 has 1 cells"),
        ('id,note\nA,"open\nB,words\n', "line 2 cannot be read"),
        ('# scores\n{"id": "A", "wer": 1}\n', "line 1 is not a JSON object"),
        ("", "fewer than two columns"),
        ("id,wer,wer\nA,1,2\n", "two columns named 'wer'"),
        ('[\n {"id": "A", "wer": 1}]', "a JSON array"),
        ('{"id": "A", "hash": 18446744073709551615}', "one type for each column"),
        ("id;wer\nA;1.250\n", "decimal marks or thousands marks"),
        ('id,wer\nA,"1,250"\n', "decimal marks or thousands marks"),
        ("id;wer\nA;0.5\nB;0,5\n", "decimal marks or thousands marks"),
        ('id\ttext\nA\t"well" i said\n', "line 2 cannot be read"),
        ('id\tnote\nA\t"well\nB\ti said"\n', "a quote runs on"),
        ("id,wer\nA,\nB,nan\n", "'wer' has no values"),
        ("id,gain_db\nA,1\n", "rename its column 'gain_db'"),
        ('{"id": "A", "speaker_id": 7}', "holds int64, but the dataset's holds string"),
        ("id,note\nA,caf\udce9\n", "not UTF-8"),
        ("id,wer\n", "has no rows"),
        ("id,text\nA,other words\n", "would change text of 'sw.*'. Add --overwrite"),
        ("id,duration\nA,99\n", "follows from the audio"),
        ("id,audio\nA,a.wav\n", "audio cannot be changed"),
        ("id,Text\nA,words\n", "rename its column 'Text'"),
        ("id,_size\nA,1\n", "rename its column '_size'"),
        ("id,start\nA,soon\n", "holds string, but the dataset's holds double"),
        ('{"id": "A", "wer": 1}\n[]\n', "line 2 is not a JSON object"),
        ('{"id": "A", "wer": 1}\n{"id": "B", "wer": "bad"}', "one type for each column, and 'wer'"),
    ],
)
def test_a_wrong_table_is_refused_and_changes_nothing(content, message, out, shards, tmp_path):
    first, second, *_ = column(out, "id")
    (table := tmp_path / "table.csv").write_bytes(
        content.replace("A", first).replace("B", second).encode(errors="surrogateescape")
    )
    with pytest.raises(DataError, match=message):
        annotate(out, table, overwrite="duration" in content)
    assert tree(out) == tree(shards / "swb")


def test_an_id_in_two_splits_needs_its_split(tmp_path, week):
    for split in "train", "dev":
        convert("manifest", week(range(3)), out := tmp_path / "out", options={"split": split})
    with pytest.raises(DataError, match="has 'u001' in several splits"):
        annotate(out, table := pa.table({"id": ["u001"], "wer": [1]}))
    annotate(out, table, split="dev")
    assert [column(out, "wer", split)["u001"] for split in ("train", "dev")] == [None, 1]


def test_nulls_are_filled_and_values_replaced_only_on_request(out):
    first, second, *_ = column(out, "id")
    annotate(out, pa.table({"id": [first], "wer": [1]}))
    assert annotate(out, table := pa.table({"id": [second, first], "wer": [0.5, 1.0]})).changed == 1
    assert annotate(out, table).changed == 0
    with pytest.raises(DataError, match="--overwrite"):
        annotate(out, table := pa.table({"id": [first], "wer": [0.75]}))
    assert annotate(out, table, overwrite=True).rewritten == 0
    assert [column(out, "wer")[each] for each in (first, second)] == [0.75, 0.5]


@pytest.mark.parametrize("name", ["swb", "voicebank"])
def test_a_mended_transcript_is_the_only_one_that_anybody_reads(name, corpora, tmp_path):
    convert(name, corpora / name, out := tmp_path / "out", to=["webdataset", "nemo"], shard_size="200kB")
    before, rows, text = tars(out), read_shards(out)["train"], "a much longer transcript " * 30
    done = annotate(out, pa.table({"id": [key := rows[1]["id"]], "text": [text], "by": ["me"]}), overwrite=True)
    assert done.rewritten == sum(data != before[file] for file, data in tars(out).items()) == 1 < len(before)
    for old, new in zip(rows, read_shards(out)["train"], strict=True):
        expected = old | ({"text": text, "txt": text} if old["id"] == key else {})
        assert all(np.array_equal(new[field], expected[field]) for field in new | expected)
    assert (
        text in (out / "nemo/train.json").read_text()
        and text in (out / "nemo/train/tarred_audio_manifest.json").read_text()
    )
    assert text in [each for batch in ShardStream(out, "train") for each in batch["text"]]
    verify(out, decode=True, workers=1)


def test_converting_again_keeps_what_was_curated(corpora, tmp_path):
    again = partial(convert, "swb", corpora / "swb", out := tmp_path / "out", split="dev")
    again()
    annotate(out, pa.table({"id": [key := min(column(out, "id"))], "text": ["mended"], "wer": [0.5]}), overwrite=True)
    curated = tree(out)
    assert again().was_up_to_date and tree(out) == curated
    with pytest.raises(DataError, match="would lose that"):
        again(to="nemo")
    again(split=["dev", "test"])
    assert (column(out, "text")[key], column(out, "wer")[key]) == ("mended", 0.5)
    assert set(column(out, "wer", "test").values()) == {None}
    assert "wer" not in again(split=["dev", "test"], overwrite=True).index.columns


@pytest.mark.parametrize("moment", ["index.parquet", "journal.json", "out/train/audio_0.tar", "out/index.json"])
def test_an_interrupted_run_is_finished_by_the_next(moment, out, shards, tmp_path):
    table = pa.table({"id": [min(column(out, "id", "train"))], "text": ["mended"], "wer": [0.5]})
    annotate(expected := shutil.copytree(out, tmp_path / "expected"), table, overwrite=True)
    with interrupted_at(moment):
        annotate(out, table, overwrite=True)
    assert tree(shards / "swb").items() <= tree(out).items() or not (out / "index.json").exists()
    annotate(out, table, overwrite=True)
    assert tree(out) == tree(expected)


def test_a_bucket_gets_the_same(out, bucket):
    url, table = upload(out, bucket), pa.table({"id": [min(column(out, "id"))], "text": ["mended"], "wer": [0.5]})
    for place in url, out:
        annotate(place, table, overwrite=True)
    assert {entry.name: open_folder(url).read(entry.name) for entry in open_folder(url).walk()} == tree(out)


def test_a_second_writer_is_turned_away(out):
    class Slow:
        def __arrow_c_stream__(self, *arguments, **options):
            with pytest.raises(DataError, match="another"):
                annotate(out, table)
            return table.__arrow_c_stream__()

    table = pa.table({"id": [min(column(out, "id"))], "wer": [0.5]})
    assert annotate(out, Slow()).added == ["wer"]


def test_a_folder_of_format_1_is_annotated(tmp_path):
    out = shutil.copytree(ROOT / "tests/formats/shards-1", tmp_path / "out")
    annotate(out, pa.table({"id": [key := min(column(out, "id"))], "text": ["mended"], "wer": [0.5]}), overwrite=True)
    verify(out, decode=True, workers=1)
    assert [row["txt"] for row in read_shards(out)["test"] if row["id"] == key] == ["mended"]


def test_a_push_sends_only_the_tables(out, hub):
    push(out, "me/calls", progress=False)
    annotate(out, pa.table({"id": [key := min(column(out, "id", "dev"))], "wer": [0.5]}))
    assert push(out, "me/calls", progress=False).uploaded_bytes == sum(
        path.stat().st_size for path in out.glob("*/*.parquet")
    )
    assert [row["id"] for row in load_dataset("me/calls", split="dev") if row["wer"]] == [key]
