"""The spool gives up its audio as shards are finished, and never audio that is still needed."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from speechshards.converters import convert as convert_loudly
from speechshards.converters import verify
from speechshards.converters.manifests import loose
from speechshards.converters.shards import Packer
from speechshards.loaders.core.prepare import backlog, preparation, roster, spool
from support.corpora import make_shards, read_shards, tree

convert = partial(convert_loudly, workers=1, progress=False)


def size_of(folder, pattern):
    return sum(path.stat().st_size for path in folder.rglob(pattern))


@pytest.fixture
def after_each_shard(monkeypatch):
    def watch(action):
        def write_and_act(*arguments):
            checksums = write(*arguments)
            action()
            return checksums

        write = Packer._write_samples
        monkeypatch.setattr(Packer, "_write_samples", write_and_act)

    return watch


def test_the_audio_is_not_on_disk_twice(tmp_path, monkeypatch, after_each_shard):
    monkeypatch.setattr(spool, "REEL_SIZE", 200_000)
    sizes = []
    after_each_shard(lambda: sizes.append(size_of(tmp_path, "*.reel") + size_of(tmp_path, "*.tar")))
    make_shards(tmp_path, [1.0] * 100, shard_size="200kB")
    assert len(sizes) > 8 and max(sizes) < 1.2 * size_of(tmp_path, "*.tar")


def test_loose_audio_is_not_on_disk_twice(tmp_path, monkeypatch):
    sizes, write = [], loose._write_plainly

    def write_and_measure(*arguments):
        write(*arguments)
        sizes.append(size_of(tmp_path, "*.reel") + size_of(tmp_path, "*.flac"))

    monkeypatch.setattr(spool, "REEL_SIZE", 200_000)
    monkeypatch.setattr(loose, "REEL_SIZE", 200_000)
    monkeypatch.setattr(loose, "_write_plainly", write_and_measure)
    make_shards(tmp_path, [1.0] * 100, to="nemo")
    assert len(sizes) > 8 and max(sizes) < 1.3 * size_of(tmp_path, "*.flac")


def test_audio_that_several_rows_share_reaches_every_shard(corpora, tmp_path):
    convert("librispeech", corpora / "librispeech", tmp_path / "loose", to="nemo")
    files = sorted((tmp_path / "loose").rglob("*.flac"))[:3]
    lines = [f"{number},{files[number % 3]},word" for number in range(30)]
    (tmp_path / "train.csv").write_text("\n".join(["id,audio,text", *lines]))
    convert("manifest", tmp_path / "train.csv", tmp_path / "out", shard_size="100kB")
    verify(tmp_path / "out", workers=1)
    assert len(read_shards(tmp_path / "out")["train"]) == 30


@pytest.mark.parametrize(("to", "loses_shards"), [([], False), ([], True), (["kaldi"], False)])
def test_a_rerun_makes_trimmed_audio_again_where_it_needs_it(
    to, loses_shards, corpora, tmp_path, monkeypatch, after_each_shard
):
    def interrupt():
        if len(list(tmp_path.rglob("*.tar"))) == 4:
            raise KeyboardInterrupt

    run = partial(convert, "swb", corpora / "swb", tmp_path, shard_size="150kB")
    after_each_shard(interrupt)
    with pytest.raises(KeyboardInterrupt):
        run()
    monkeypatch.undo()
    for shard in list(tmp_path.rglob("*.tar")) if loses_shards else ():
        shard.unlink()
    run(to=["webdataset", *to])
    resumed = tree(tmp_path)
    run(overwrite=True)
    assert resumed == tree(tmp_path)
    verify(tmp_path, decode=True, workers=1)


def test_encoding_starts_while_the_source_is_being_read(corpora, shards, tmp_path, monkeypatch):
    events = []

    class Watched(ThreadPoolExecutor):
        def submit(self, *call):
            events.append("task")
            return super().submit(*call)

    add = roster.Roster.add
    monkeypatch.setattr(roster.Roster, "add", lambda *arguments: events.append("rows") or add(*arguments))
    monkeypatch.setattr(preparation, "_BATCH", 3)
    monkeypatch.setattr("speechshards.converters.shards._BATCH", 2)
    monkeypatch.setattr(backlog, "_WINDOW", 4)
    with Watched(2) as executor:
        convert("voicebank", corpora / "voicebank", tmp_path, executor=executor)
    assert "rows" in events[events.index("task") :]
    assert tree(tmp_path) == tree(shards / "voicebank")
