"""The spool gives up its audio as shards are finished, and never audio that is still needed."""

from functools import partial

import pytest

from speechshards.converters import convert as convert_loudly
from speechshards.converters import verify
from support.corpora import make_shards, read_shards, tree
from support.renames import before_naming, interrupted_at

convert = partial(convert_loudly, workers=1, progress=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("to", "durations", "most"),
    [("webdataset", [2.0] * 150, 1.2), ("nemo", [0.01] * 12_300, 1.45)],
    ids=["shards", "loose"],
)
def test_the_audio_is_not_on_disk_twice(to, durations, most, tmp_path):
    def audio_on_disk():
        return sum(path.stat().st_size for path in tmp_path.rglob("*") if path.suffix in (".audio", ".tar", ".wav"))

    def measure():
        sizes.append(audio_on_disk() * any(tmp_path.rglob("staged-*")))

    sizes = []
    with before_naming("", measure):
        make_shards(tmp_path, durations, to=to, audio="wav", shard_size="1MB")
    assert audio_on_disk() < max(sizes) < most * audio_on_disk()


def test_audio_that_several_rows_share_reaches_every_shard(corpora, tmp_path):
    convert("librispeech", corpora / "librispeech", tmp_path / "loose", to="nemo")
    files = sorted((tmp_path / "loose").rglob("*.flac"))[:3]
    lines = [f"{number},{files[number % 3]},word" for number in range(30)]
    (tmp_path / "train.csv").write_text("\n".join(["id,audio,text", *lines]))
    convert("manifest", tmp_path / "train.csv", tmp_path / "out", shard_size="100kB")
    verify(tmp_path / "out", workers=1)
    assert len(read_shards(tmp_path / "out")["train"]) == 30


@pytest.mark.parametrize(("to", "loses_shards"), [([], False), ([], True), (["kaldi"], False)])
def test_a_rerun_makes_trimmed_audio_again_where_it_needs_it(to, loses_shards, corpora, tmp_path):
    run = partial(convert, "swb", corpora / "swb", tmp_path, shard_size="150kB")
    with interrupted_at(".tar", after=4):
        run()
    for shard in list(tmp_path.rglob("*.tar")) if loses_shards else ():
        shard.unlink()
    run(to=["webdataset", *to])
    resumed = tree(tmp_path)
    run(overwrite=True)
    assert resumed == tree(tmp_path)
    verify(tmp_path, decode=True, workers=1)
