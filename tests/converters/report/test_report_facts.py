import json
import shutil
import unicodedata
from collections import Counter

import numpy as np
import pytest

from speechshards.converters import info
from speechshards.loaders import DamageError, DataError
from speechshards.loaders.core.corpus import About, Omission
from support.corpora import CORPORA, make_shards, read_shards, run_cli


@pytest.mark.parametrize("corpus", CORPORA)
def test_the_figures_are_those_of_the_shards(shards, corpus, tmp_path):
    bare = shutil.copytree(shards / corpus, tmp_path / "bare", ignore=shutil.ignore_patterns("*.tar"))
    facts, splits = info(bare).to_dict(), read_shards(shards / corpus)
    assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    assert facts["splits"].keys() == splits.keys()
    for name, rows in splits.items():
        split, tars = facts["splits"][name], list((shards / corpus / name).glob("*.tar"))
        seconds = [len(row["audio"]) / row["rate"] for row in rows]
        assert split["utterances"] == len(rows)
        assert split["hours"] == pytest.approx(sum(seconds) / 3600)
        assert split["speakers"] == (len({row["speaker_id"] for row in rows} - {None}) or None)
        assert (split["shards"], split["bytes"]) == (len(tars), sum(tar.stat().st_size for tar in tars))
        assert list(split["duration"].values()) == pytest.approx(np.percentile(seconds, [0, 5, 50, 95, 100]))
        assert split["characters"] == Counter("".join(row["txt"] for row in rows))
    skipped = map(json.loads, (bare / "skipped.jsonl").read_text().splitlines())
    assert {each["reason"]: each["count"] for each in facts["left_out"]} == Counter(each["reason"] for each in skipped)


def test_the_command(shards, tmp_path):
    report = info(shards / "swb")
    assert run_cli("info", shards / "swb").stdout == report.to_text() + "\n"
    result = run_cli("info", shards / "swb", "--json", "--html", tmp_path / "page.html")
    assert json.loads(result.stdout) == report.to_dict()
    assert (tmp_path / "page.html").read_text() == report.to_html()


def test_the_text(dataset):
    rows = [{"split": "train", "id": f"u{number}", "seconds": number, "speaker_id": "ann"} for number in (1, 2, 3)]
    omissions = [Omission(f"x{number}", "train", "no words") for number in range(4)]
    omissions += [Omission(None, None, "damaged", "in/cut.tar", "it is cut off")]
    about = About(title="Tiny", license="other", restricted=True)
    out = dataset(*rows, {"split": "dev", "id": "d", "speaker_id": "ann"}, *omissions, about=about, skip_damaged=True)
    lines = [" ".join(line.split()) for line in info(out).to_text().splitlines()]
    assert lines[0] == "Tiny: 4 utterances, 6.5 s, 2 splits, 16 kHz"
    assert lines[4].startswith("train 3 0.002 1 1 ") and lines[4].endswith(" kB 1.00 1.10 2.00 2.90 3.00")
    assert "Licence: other, the audio must not be shared" in lines
    assert any(line.startswith("Settings: sampling_rate=16000 ") for line in lines)
    assert lines[lines.index("- 4: no words (train 4)") :][1:4] == ["x0, x1, x2, ...", "- 1: damaged", "cut.tar"]
    assert lines[lines.index("Worth a look") + 1].startswith("- 1 speaker in both training and evaluation")


def test_the_data_cannot_steer_the_terminal(dataset):
    odd = "\x1b[2J\x9b1m\r\n\x07\u202e[bold]"
    rows = [
        {"split": split, "id": split + odd, "speaker_id": odd, "text": odd[:cut]}
        for split, cut in (("train", 0), ("dev", 9))
    ]
    text = info(dataset(*rows, Omission(odd, "dev", odd), about=About(title=odd, credit=odd))).to_text()
    assert {each for each in text if unicodedata.category(each)[0] == "C"} == {"\n"}
    assert r"dev\x1b[2J\x9b1m\r\n\x07\u202e[bold] in dev" in text


def test_a_bucket_is_asked_for_audio_only_by_the_page(bucket, s3_proxy, tmp_path):
    for out in (bucket, tmp_path / "local"):
        make_shards(out, np.linspace(0.5, 1, 24), shard_size="100kB")
    s3_proxy.requests.clear()
    report = info(bucket)
    assert report.to_dict() == info(tmp_path / "local").to_dict()
    assert s3_proxy.requests and not [each for each in s3_proxy.requests if ".tar" in each.path]
    assert report.to_html() == info(tmp_path / "local").to_html()
    reads = [each for each in s3_proxy.requests if ".tar" in each.path and each.method == "GET"]
    assert 1 <= len(reads) <= 3 and all(each.range for each in reads)


@pytest.mark.parametrize("name", ["train/index.parquet", "skipped.jsonl", "train/audio_0.tar"])
def test_damage_is_named(dataset, name):
    out = dataset({"split": "train", "id": "a"}, Omission("b", "train", "no words"))
    data = bytearray((out / name).read_bytes())
    data[0] ^= 1
    (out / name).write_bytes(data)
    with pytest.raises(DamageError, match=name):
        info(out).to_html()


def test_a_left_out_line_without_a_reason_is_damage(dataset):
    out = dataset({"split": "train", "id": "a"})
    (out / "skipped.jsonl").write_text('{"id": "b"}\n')
    with pytest.raises(DamageError, match=r"skipped\.jsonl.*empty it"):
        info(out)
    (out / "skipped.jsonl").write_text("\n")
    assert info(out).to_dict()["left_out"] == []


def test_an_unfinished_folder_says_so(tmp_path):
    with pytest.raises(DataError, match="unfinished"):
        info(tmp_path)
