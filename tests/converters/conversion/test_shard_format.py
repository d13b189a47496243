import io
import json
import random
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from speechshards.converters import convert
from speechshards.loaders.core.corpus.miniature import miniature, pack
from speechshards.loaders.core.format.sample import sample_key
from support.corpora import CORPORA, make_shards, read_shards, tree


@pytest.mark.slow
@pytest.mark.parametrize("name", list(CORPORA))
@pytest.mark.parametrize("audio", ["flac", "wav"])
def test_native_rate_gives_the_original_samples(name, audio, corpora, tmp_path):
    convert(name, corpora / name, tmp_path, sampling_rate="native", audio=audio, workers=1, progress=False)
    rows = {row["id"]: (split, row) for split, rows in read_shards(tmp_path).items() for row in rows}
    truth = miniature(name).truth
    assert rows.keys() == truth.keys()
    for key, (split, row) in rows.items():
        assert np.array_equal(row["audio"], truth[key].samples)
        assert (row["rate"], row["raw_text"]) == (truth[key].rate, truth[key].raw_text)
        assert (row["key"], row["txt"], row["duration"]) == (key, row["text"], len(row["audio"]) / row["rate"])
        assert truth[key].split in (None, split)


def test_librispeech_flac_is_copied_byte_for_byte(shards):
    members = miniature("librispeech").archives["dev-clean.tar.gz"]
    originals = {path.rpartition("/")[2]: data for path, data in members.items() if path.endswith(".flac")}
    with tarfile.open(shards / "librispeech/dev_clean/audio_0.tar") as tar:
        assert {m.name: tar.extractfile(m).read() for m in tar if m.name.endswith(".flac")} == originals


@pytest.mark.slow
@pytest.mark.parametrize("name", list(CORPORA))
def test_bytes_do_not_depend_on_workers_or_member_order(name, corpora, shards, tmp_path):
    (tmp_path / "in").mkdir()
    for archive, members in miniature(name).archives.items():
        (tmp_path / "in" / archive).write_bytes(pack(archive, dict(reversed(members.items()))))
    convert(name, tmp_path / "in", tmp_path / "processes", workers=3, progress=False)
    with ThreadPoolExecutor(2) as executor:
        convert(name, corpora / name, tmp_path / "threads", executor=executor, progress=False)
    assert tree(tmp_path / "processes") == tree(tmp_path / "threads") == tree(shards / name)


def test_stock_readers_take_the_shards_as_they_are(shards):
    import webdataset

    shard = shards / "voicebank/train/audio_0.tar"
    rows = read_shards(shards / "voicebank")["train"]
    listing = subprocess.run(["tar", "tf", shard], capture_output=True, text=True, check=True)
    fields = ("flac", "clean.flac", "txt", "json")
    assert (listing.stdout.split(), listing.stderr) == ([f"{row['id']}.{f}" for row in rows for f in fields], "")
    for sample, row in zip(webdataset.WebDataset(str(shard), shardshuffle=False), rows, strict=True):
        assert (sample["__key__"], sample["txt"].decode()) == (row["id"], row["text"])
        assert json.loads(sample["json"])["snr"] == row["snr"]
        assert np.array_equal(soundfile.read(io.BytesIO(sample["clean.flac"]), dtype="int16")[0], row["clean_audio"])


def test_speakers_are_mixed_across_the_whole_split(tmp_path):
    make_shards(tmp_path / "a", [0.01] * 640, shard_size="200kB")
    make_shards(tmp_path / "b", [0.01] * 640, shard_size="200kB", seed=1)
    first, second = ([row["speaker_id"] for row in read_shards(tmp_path / name)["train"]] for name in "ab")
    assert first != second and sorted(first) == sorted(second)
    at_random = np.mean([len(set(random.Random(seed).sample(first, 32))) for seed in range(200)])
    assert np.mean([len(set(first[start : start + 32])) for start in range(0, 640, 32)]) >= 0.9 * at_random


def test_only_a_single_large_utterance_passes_the_shard_size(tmp_path):
    index = make_shards(tmp_path, [0.2] * 20 + [3], shard_size="30kB", audio="wav").index
    shards = index.splits["train"].shards
    assert [shard.name for shard in shards] == [f"train/audio_{n}.tar" for n in range(len(shards))]
    assert [(tmp_path / shard.name).stat().st_size for shard in shards] == [shard.size for shard in shards]
    assert [shard.utterances for shard in shards if shard.size > 30_000] == [1]
    assert len(read_shards(tmp_path)["train"]) == 21


def test_awkward_ids_get_distinct_plain_keys():
    ids = ["a.b", "a/b", "a_b", "../../etc/passwd", "__x__", "x-sub1", "x" * 300, "x" * 301, "한국어", "", " "]
    keys = [sample_key(each) for each in ids]
    assert len(set(keys)) == len(ids)
    assert all(key.replace("-", "").replace("_", "").isalnum() and key.isascii() and len(key) <= 64 for key in keys)


def test_nothing_in_the_output_names_a_local_folder(corpora, shards):
    for name, data in tree(shards).items():
        assert corpora.name.encode() not in data and shards.name.encode() not in data, name
