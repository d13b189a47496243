"""A large corpus fills many runs, pages and row groups. With tiny ones, a small corpus does too."""

import pytest

from speechshards.converters import convert, verify
from speechshards.converters.manifests.formats import FORMATS
from speechshards.loaders import load_dataset
from speechshards.loaders.core.format import index
from speechshards.loaders.core.hf import lineup, streaming
from speechshards.loaders.core.prepare import prepare
from speechshards.loaders.core.tables import overflow, paged, sort


def shrink_buffers(monkeypatch):
    monkeypatch.setattr(paged.PagedTable.__init__, "__defaults__", ((), 600))
    monkeypatch.setattr(overflow, "_HELD_SIZE", 0)
    monkeypatch.setattr(sort, "_RUN_SIZE", 1000)
    monkeypatch.setattr(sort, "_PAGES_PER_RUN", 2)
    for module in (prepare, index, lineup):
        monkeypatch.setattr(module, "_BATCH", 3)
    monkeypatch.setattr(streaming, "_BATCH_UTTERANCES", 3)


@pytest.mark.parametrize(("corpus", "options"), [("swb", {"alignments": True}), ("voicebank", {})])
def test_the_output_does_not_depend_on_them(corpus, options, corpora, tmp_path, monkeypatch):
    def written(name):
        out = tmp_path / "out"  # some manifests have absolute paths
        merge = "both=train+test"
        convert(corpus, corpora / corpus, out, to=["webdataset", *FORMATS], merge=merge, shard_size="200KB", **options)
        verify(out, workers=1)
        out = out.rename(tmp_path / name)
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}

    expected = written("usual")
    shrink_buffers(monkeypatch)
    assert written("tiny") == expected


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("corpus", ["swb", "ksponspeech"])
def test_loaded_rows_do_not_depend_on_them(corpus, is_streamed, corpora, tmp_path, monkeypatch):
    def loaded(name):
        arguments = {"data_dir": corpora / corpus, "streaming": is_streamed, "cache_dir": tmp_path / name}
        rows = load_dataset(corpus, split="train", **arguments)
        return [row | {"audio": row["audio"]["array"].tobytes()} for row in rows]

    expected = loaded("usual")
    shrink_buffers(monkeypatch)
    assert len(expected) > 6 and loaded("tiny") == expected
