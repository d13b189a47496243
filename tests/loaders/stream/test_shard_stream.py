"""`ShardStream` on local shards, as a user calls it."""

import json
import pickle
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from itertools import islice

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import soxr

from speechshards.converters import convert
from speechshards.loaders import DamageError, DataError, ShardStream, StorageError, UsageError
from speechshards.loaders.core.format import INDEX, Index, Sidecar, columns
from speechshards.loaders.core.storage.folder import open_folder
from speechshards.loaders.stream.catalog import catalog
from support.corpora import make_shards


def ids(batches):
    return [batch["id"] for batch in batches]


def flat(*runs):
    return sorted(utterance for run in runs for batch in run for utterance in batch)


def job(path, world_size, state=None, **settings):
    streams = [ShardStream(path, rank=rank, world_size=world_size, **settings) for rank in range(world_size)]
    for stream in streams if state else ():
        stream.load_state_dict(json.loads(json.dumps(state)))
    return streams


@pytest.mark.parametrize("world_size", [1, 3, 8])
@pytest.mark.parametrize("limits", [{"batch_seconds": 2}, {"batch_size": 4}, {"batch_seconds": 0.7, "batch_size": 3}])
def test_ranks_share_an_epoch_exactly(small, world_size, limits):
    streams = job(small.path, world_size, **limits)
    (steps,) = set(map(len, streams))
    ranks = [list(stream) for stream in streams]
    assert {len(batches) for batches in ranks} == {steps}
    assert flat(*map(ids, ranks)) == small.ids
    for batch in (batch for batches in ranks for batch in batches):
        small.check(batch)
        assert len(batch["id"]) <= limits.get("batch_size", 99)
        assert len(batch["id"]) == 1 or batch["audio"].size <= limits.get("batch_seconds", 99) * 16000
        for column in "text", "raw_text", "duration", "speaker_id":
            assert batch[column] == [small.rows[utterance][column] for utterance in batch["id"]]


def test_wav_shards_and_any_number_of_threads_give_the_same(large):
    batches = list(ShardStream(large.path, threads=5))
    assert ids(batches) == ids(ShardStream(large.path, threads=1))
    for batch in batches:
        large.check(batch)


def test_few_shards_are_open_during_a_pass_and_none_after_it(scattered):
    def open_shards():
        return sum(file.path.startswith(str(scattered.path)) for file in psutil.Process().open_files())

    stream, count = ShardStream(scattered.path, batch_size=10, threads=1), 0
    for batch in stream:
        scattered.check(batch)
        count = open_shards()  # by the last batch, the thread is at rest
    assert 0 < count < len(scattered.shards) == 100
    for _ in stream:
        break
    assert open_shards() == 0


def test_a_batch_is_not_overwritten_while_any_part_of_it_is_held(large):
    kept = [(batch["id"][-1], batch["audio"][-1, : batch["lengths"][-1]]) for batch in ShardStream(large.path)]
    assert len(kept) > 8
    assert all(np.array_equal(audio, large.rows[utterance]["audio"]) for utterance, audio in kept)
    for batch in ShardStream(large.path, threads=1):  # in reused memory, which the padding must not show
        large.check(batch)
        batch["audio"][:] = 1


def test_a_batch_has_nearly_as_many_speakers_as_a_random_one(large):
    rng, speakers = np.random.default_rng(0), [row["speaker_id"] for row in large.rows.values()]
    batches = [batch["speaker_id"] for stream in job(large.path, 4, batch_seconds=100) for batch in stream]
    by_chance = sum(len(set(rng.permutation(speakers)[: len(batch)])) for batch in batches)
    assert sum(len(set(batch)) for batch in batches) >= 0.9 * by_chance


def test_too_many_ranks_are_refused_unless_steps_may_differ(small):
    with pytest.raises(UsageError, match=r"61 utterances.* 61 batches.* 2 ranks.*even_steps=False"):
        ShardStream(small.path, batch_size=1, rank=0, world_size=2)
    streams = job(small.path, 3, batch_size=1, shuffle=False, even_steps=False)
    assert sorted(map(len, streams)) == [20, 20, 21]
    assert flat(*map(ids, streams)) == small.ids


def test_duration_filters_apply_before_planning(small):
    kept = [utterance for utterance in small.ids if 0.3 <= small.rows[utterance]["duration"] <= 0.6]
    runs = [ids(stream) for stream in job(small.path, 3, batch_size=4, min_duration=0.3, max_duration=0.6)]
    assert flat(*runs) == kept
    assert len(set(map(len, runs))) == 1
    with pytest.raises(DataError, match="none of the 61 utterances"):
        ShardStream(small.path, min_duration=5)


def test_a_restore_continues_exactly_at_every_step_and_across_epochs(small):
    stream, states, expected = ShardStream(small.path, batch_seconds=4), [], []
    for _ in range(2):
        states.append((stream.state_dict(), len(expected)))
        for batch in stream:
            expected.append(batch["id"])
            states.append((stream.state_dict(), len(expected)))
    assert stream.epoch == 2
    ends = [state for state, done in states if done == len(expected)]
    assert [ids(rank) for rank in job(small.path, 3, *ends, batch_seconds=4)] == [[], [], []]
    for number, (state, done) in enumerate(states):
        (restored,), rest = job(small.path, 1, state, batch_seconds=4), []
        assert restored.state_dict() == state
        for epoch in range(state["epoch"], 2):
            if number % 2:
                restored.set_epoch(epoch)
            rest += ids(restored)
        assert rest == expected[done:]


def test_every_loop_is_a_whole_epoch_and_set_epoch_rewinds(small):
    plain, stream = (ShardStream(small.path, batch_size=4) for _ in range(2))
    epochs = [ids(plain) for _ in range(5)]
    assert epochs[0] != epochs[1]
    for epoch in epochs[:3]:
        assert [batch["id"] for _, batch in zip(range(len(stream)), stream, strict=False)] == epoch
    assert ids(islice(stream, 3)) == epochs[3][:3]
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("speechshards-")]
    assert (stream.epoch, stream.step) == (3, 3)
    assert ids(job(small.path, 1, stream.state_dict(), batch_size=4)[0]) == epochs[3][3:]
    assert ids(pickle.loads(pickle.dumps(stream))) == epochs[4]
    stream.set_epoch(3)
    assert ids(stream) == epochs[3]
    stream.set_epoch(0)
    assert ids(stream) == epochs[0]


def test_a_fork_cannot_go_on_with_its_parents_loop(small):
    program = f"""
import os, sys
from speechshards.loaders import ShardStream
stream = ShardStream({str(small.path)!r}, batch_size=2)
next(loop := iter(stream))
if child := os.fork():
    os.waitpid(child, 0)
    print(len(list(loop)))
else:
    try:
        list(loop)
    except Exception as error:
        print(error, len(list(stream)))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert result.stdout.endswith("a fork cannot go on with it. Start a new one. 31\n30\n")


def test_a_loop_that_was_overtaken_says_so(small):
    stream = ShardStream(small.path, batch_size=4)
    for overtake in lambda: next(iter(stream)), lambda: stream.set_epoch(5), stream.close:
        loop = iter(stream)
        next(loop)
        overtake()
        with pytest.raises(UsageError, match="during this loop"):
            next(loop)


def test_restores_on_other_world_sizes_down_to_a_remainder_that_joins_the_next_epoch(small):
    state, seen = None, []
    for world_size in 2, 3, 1, 4, 1:
        streams = job(small.path, world_size, state, batch_size=2)
        seen += [ids(islice(stream, 2)) for stream in streams]
        state = streams[0].state_dict()
        assert all(stream.state_dict() == state for stream in streams)
    assert len(json.dumps(state)) < 700
    assert flat(*seen, *map(ids, job(small.path, 3, state, batch_size=2))) == small.ids

    (stream,) = job(small.path, 1, state, batch_size=2)
    seen.append(ids(islice(stream, len(stream) - stream.step - 1)))
    streams = job(small.path, 4, stream.state_dict(), batch_size=2)
    for stream in streams:
        stream.set_epoch(0)
        assert ids(stream) == []
        stream.set_epoch(1)
        seen.append(ids(islice(stream, 1)))
    assert flat(*seen, *map(ids, job(small.path, 2, streams[0].state_dict(), batch_size=2))) == sorted(2 * small.ids)


def test_a_state_of_other_data_or_settings_is_refused(small, large, tmp_path):
    state = ShardStream(small.path, batch_size=4).state_dict()
    ShardStream(shutil.copytree(small.path, tmp_path / "moved"), batch_size=np.int64(4)).load_state_dict(state)
    with pytest.raises(UsageError, match=r"other settings \(seed was 0 and is now 1\)"):
        ShardStream(small.path, batch_size=5, seed=1).load_state_dict(state)
    with pytest.raises(UsageError, match=r"other data \(a dataset of 61 utterances .* now a dataset of 400"):
        ShardStream(large.path, batch_size=4).load_state_dict(state)
    stream = ShardStream(small.path, batch_size=4)
    for wrong, message in [
        ({}, "not a stream state"),
        (json.dumps(state), "not a stream state"),
        (state | {"step": 3}, "edited"),
        (state | {"step": 99, "history": [[1, 99]]}, "edited"),
        (state | {"version": 3}, "Upgrade"),
    ]:
        with pytest.raises(UsageError, match=message):
            stream.load_state_dict(wrong)
    assert stream.state_dict() == state


def read_in_parts(path, monkeypatch):
    """Makes the table of `path` look like that of a million utterances, and returns its file."""
    monkeypatch.setattr(columns, "WHOLE_BYTES", 0)
    index = Index.read(open_folder(path))
    table = path / (split := index.splits["train"]).table.name
    pq.write_table(pq.ParquetFile(table).read(), table, row_group_size=6, compression="zstd", use_dictionary=False)
    split = replace(split, table=Sidecar.of(split.table.name, table.read_bytes()))
    (path / INDEX).write_bytes(replace(index, splits={"train": split}).encode())
    return table


@pytest.mark.parametrize("is_table_large", [False, True])
def test_damage_names_the_shard_and_the_utterance(small, tmp_path, monkeypatch, is_table_large):
    copy = shutil.copytree(small.path, tmp_path / "copy")
    if is_table_large:
        read_in_parts(copy, monkeypatch)
    shard = copy / "train" / small.shards[-1].name
    victim = [row for row in small.rows.values() if row["shard"].name == shard.name][-1]
    data = shard.read_bytes()
    for damaged, cause in [
        *((flip(data, victim["offset"] + shift), "does not match its checksum") for shift in (-500, 100)),
        (data[: victim["offset"] - 512], "is cut off"),
    ]:
        shard.write_bytes(damaged)
        stream, delivered = ShardStream(copy, batch_size=4), []
        with pytest.raises(DamageError, match=f"{shard}: utterance {victim['id']} {cause}"):
            delivered.extend(stream)
        assert stream.step == len(delivered)
    shard.unlink()
    with pytest.raises(StorageError, match=f"{shard}: not found"):
        list(ShardStream(copy))


@pytest.mark.parametrize("is_table_large", [False, True])
def test_a_dataset_that_was_overwritten_meanwhile_is_not_called_damaged(small, tmp_path, monkeypatch, is_table_large):
    copy = shutil.copytree(small.path, tmp_path / "copy")
    if is_table_large:
        read_in_parts(copy, monkeypatch)
        monkeypatch.setattr(catalog, "HELD_ROWS", 0)
    stream = ShardStream(copy, batch_size=4)
    make_shards(copy, [0.3] * 70, shard_size="150kB", overwrite=True)
    with pytest.raises(DataError, match="the dataset has changed"):
        list(stream)


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 4]) + data[position + 1 :]


@pytest.mark.slow
def test_a_table_read_in_parts_gives_the_same_or_reports_its_damage(small, tmp_path, monkeypatch):
    expected = ids(ShardStream(small.path, max_duration=0.6))
    table = read_in_parts(copy := shutil.copytree(small.path, tmp_path / "copy"), monkeypatch)
    monkeypatch.setattr(catalog, "HELD_ROWS", 0)
    data, refusals = table.read_bytes(), 0
    assert ids(ShardStream(copy, max_duration=0.6)) == expected
    for damaged in [data[:-100], *(flip(data, position) for position in range(0, len(data), len(data) // 60))]:
        table.write_bytes(damaged)
        try:
            assert ids(ShardStream(copy, max_duration=0.6)) == expected
        except DamageError:
            refusals += 1
    assert refusals > 3


def test_splits_and_datasets_read_as_one_with_their_columns(small, corpora, tmp_path, read_dataset):
    convert("voicebank", corpora / "voicebank", tmp_path / "noisy", workers=1, progress=False)
    noisy, index = read_dataset(tmp_path / "noisy"), Index.read(open_folder(tmp_path / "noisy"))
    for batch in ShardStream(noisy.path, "train", batch_size=3):
        noisy.check(batch, ["audio", "clean_audio"])
        assert batch["snr"] == [noisy.rows[utterance]["snr"] for utterance in batch["id"]]
    both = flat(ids(ShardStream(noisy.path, "train+test")))
    assert both == flat(ids(ShardStream(noisy.path, ["test", "train"])))
    assert len(set(both)) == len(both) == index.splits["train"].utterances + index.splits["test"].utterances

    mixture = [small.path, (noisy.path, "train")]
    with pytest.raises(DataError, match=r"has no clean_audio.*columns="):
        ShardStream(mixture)
    ranks = [list(stream) for stream in job(mixture, 2, batch_size=4, columns=["snr"])]
    assert flat(*map(ids, ranks)) == sorted(small.ids + noisy.ids)
    for batch in ranks[0] + ranks[1]:
        assert batch.keys() == {"id", "audio", "lengths", "snr"}
        assert batch["snr"] == [noisy.rows.get(utterance, {}).get("snr") for utterance in batch["id"]]
    with pytest.raises(UsageError, match="several splits"):
        ShardStream(noisy.path)


@pytest.mark.parametrize("rate", [16000, 11025])
def test_mixed_rates_need_a_sampling_rate(small, tmp_path, read_dataset, rate):
    make_shards(tmp_path / "phone", [0.3, 0.4001, 0.5], sampling_rate=8000)
    with pytest.raises(DataError, match=r"16000 Hz in .*8000 Hz in .*sampling_rate="):
        ShardStream([small.path, tmp_path / "phone"])
    rows = [(row, 16000) for row in small.rows.values()]
    rows += [(row, 8000) for row in read_dataset(tmp_path / "phone").rows.values()]
    expected = [row["audio"] if stored == rate else soxr.resample(row["audio"], stored, rate) for row, stored in rows]
    batches = list(ShardStream([small.path, tmp_path / "phone"], sampling_rate=rate, batch_seconds=2))
    found = [audio[:length] for b in batches for audio, length in zip(b["audio"], b["lengths"], strict=True)]
    assert sorted(audio.tobytes() for audio in found) == sorted(audio.tobytes() for audio in expected)
    assert max(batch["audio"].size for batch in batches) <= 2 * rate


def test_the_rank_is_found_when_first_needed_and_must_not_change(small, monkeypatch):
    unused, used = ShardStream(small.path), ShardStream(small.path)
    assert len(used) == 1
    monkeypatch.setenv("WORLD_SIZE", "3")
    monkeypatch.setenv("RANK", "2")
    assert ids(unused) == ids(job(small.path, 3)[2])
    assert flat(ids(ShardStream(small.path, world_size=1))) == small.ids
    with pytest.raises(UsageError, match="init_process_group"):
        list(used)


SBATCH = "SLURM_PROCID=0 SLURM_NTASKS=4"
SRUN = "SLURM_PROCID=2 SLURM_NTASKS=4 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3"


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (SRUN, (2, 3)),
        (f"{SRUN} RANK=5 WORLD_SIZE=6", (5, 6)),
        (f"{SBATCH} SLURM_STEP_ID=1", (0, 4)),
        (SBATCH, (0, 1)),
        (f"{SBATCH} SLURM_STEP_ID=4294967290", (0, 1)),
        (f"{SBATCH} SLURM_STEP_ID=-5", (0, 1)),
        (f"{SBATCH} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000", (0, 1)),
        (f"{SBATCH} OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2", (1, 2)),
        ("PMI_RANK=3 PMI_SIZE=5", (3, 5)),
        ("SLURM_PROCID=1 SLURM_NTASKS=4", "world size is unknown"),
        ("RANK=0", "world size is unknown"),
        ("WORLD_SIZE=3", "rank is unknown"),
        ("RANK=one WORLD_SIZE=3", "RANK is 'one'"),
    ],
)
def test_launchers_give_the_rank_or_an_error(small, monkeypatch, variables, expected):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    stream = ShardStream(small.path)
    if isinstance(expected, str):
        with pytest.raises(UsageError, match=expected):
            len(stream)
    else:
        assert (stream.rank, stream.world_size) == expected


@pytest.mark.parametrize(
    "wrong",
    [
        {"batch_size": 0},
        {"batch_size": 2.5},
        {"batch_seconds": 0},
        {"batch_seconds": "200"},
        {"max_duration": float("nan")},
        {"rank": 2, "world_size": 2},
        {"threads": 0},
        {"cache_size": "plenty"},
        {"columns": ["txt"]},
        {"split": "dev"},
    ],
    ids=str,
)
def test_wrong_arguments_are_named(small, wrong):
    with pytest.raises((UsageError, DataError), match=next(iter(wrong)).removesuffix("s")):
        ShardStream(small.path, **wrong)


def test_an_unfinished_folder_says_so(tmp_path):
    with pytest.raises(DataError, match="unfinished"):
        ShardStream(tmp_path)


def test_a_program_needs_no_torch_and_can_exit_in_the_middle_of_a_pass(small):
    program = f"""
import sys
from speechshards.loaders import ShardStream
loop = iter(ShardStream({str(small.path)!r}, batch_size=2))
next(loop)
assert not sys.modules.keys() & {{"torch", "datasets", "pandas"}}
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
