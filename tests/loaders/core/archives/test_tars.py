"""Tars as people make them: with links, and with any common compression."""

import io
import os
import shutil
import subprocess
import tarfile
from compression import zstd
from dataclasses import replace
from functools import partial

import pytest

from speechshards.converters import convert as convert_loudly
from speechshards.loaders import DamageError, DataError, StorageError, load_dataset
from speechshards.loaders.core.archives import KeptFile, TarPass, TarReader
from support.corpora import read_shards, tree

convert = partial(convert_loudly, "librispeech", workers=1, progress=False)


@pytest.fixture
def unpacked(corpora, tmp_path):
    shutil.unpack_archive(corpora / "librispeech/dev-clean.tar.gz", tmp_path / "unpacked")
    (tmp_path / "in").mkdir()
    return tmp_path / "unpacked"


def pack(folder, archive, mode="w"):
    with tarfile.open(archive, mode) as tar:
        for path in sorted(folder.iterdir()):
            tar.add(path, f"./{path.name}")
    return archive


def assert_same_as(unpacked, packed):
    convert(unpacked, unpacked.parent / "expected")
    convert(packed, unpacked.parent / "out")
    assert tree(unpacked.parent / "out") == tree(unpacked.parent / "expected")


@pytest.mark.parametrize(("ending", "kind"), [("tar.zst", "zst"), ("tzst", "zst"), ("txz", "xz"), ("tbz2", "bz2")])
def test_every_common_compression_is_read(ending, kind, unpacked, tmp_path):
    assert_same_as(unpacked, pack(unpacked, tmp_path / f"in/dev-clean.{ending}", f"w:{kind}").parent)


def test_zstd_with_a_long_window_or_in_parallel_frames_is_read(unpacked, tmp_path):
    plain = pack(unpacked, tmp_path / "plain.tar").read_bytes()
    long = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    frames = [long.compress(plain[:50_000]) + long.flush(), zstd.compress(plain[50_000:])]
    skippable = (b"P*M\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame for frame in frames)
    (tmp_path / "in/dev-clean.tar.zst").write_bytes(b"".join(skippable))
    assert_same_as(unpacked, tmp_path / "in")


@pytest.mark.parametrize("harm", ["cut off", "corrupt"])
def test_a_broken_zstd_stream_is_damage(harm, unpacked, tmp_path):
    plain = pack(unpacked, tmp_path / "plain.tar").read_bytes()
    data = zstd.compress(plain, options={zstd.CompressionParameter.checksum_flag: 1})
    (tmp_path / "in/dev-clean.tar.zst").write_bytes(data[:-100] if harm == "cut off" else data[:-4] + bytes(4))
    with pytest.raises(DamageError, match=rf"dev-clean\.tar\.zst: .*{harm}"):
        convert(tmp_path / "in", tmp_path / "out")


def test_an_archive_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/dev-clean.7z").write_bytes(b"7z")
    with pytest.raises(DataError, match=r"dev-clean\.7z: only zips.*Unpack"):
        convert(tmp_path / "in", tmp_path / "out")


def link_two_recordings(root):
    first, second, third, *_ = sorted(root.rglob("*.flac"))
    for each in second, third:
        each.unlink()
        os.link(first, each)


def link_to_a_store(root, link, store):
    """As DVC and git-annex do. The store's name says whether it comes before the links in the tar."""
    (root / store).mkdir()
    for number, path in enumerate(sorted(path for path in root.glob("LibriSpeech/**/*.*"))):
        path.rename(blob := root / store / str(number))
        os.link(blob, path) if link == "hard" else path.symlink_to(os.path.relpath(blob, path.parent))


def link_a_folder(root):
    (root / "LibriSpeech/dev-clean").rename(root / "store")
    (root / "LibriSpeech/dev-clean").symlink_to("../store")
    (root / "store/loop").symlink_to(".")
    (root / "nowhere").symlink_to("/absent")


def link_through_links(root):
    chapter, *_ = sorted(root.glob("LibriSpeech/dev-clean/*/*"))
    (root / "v1").mkdir()
    (root / "current").symlink_to("v1")
    (first := min(chapter.glob("*.flac"))).rename(root / "v1/blob")
    first.symlink_to("../current/blob")
    chapter.rename(root / "chapter")
    chapter.symlink_to("../../chapter")
    link_a_folder(root)


LINKS = {
    "between recordings": link_two_recordings,
    "hard": partial(link_to_a_store, link="hard", store="A"),
    "symbolic": partial(link_to_a_store, link="symbolic", store="Z"),
    "to a folder": link_a_folder,
    "through links": link_through_links,
}


@pytest.mark.parametrize("kind", ["", "gz"])
@pytest.mark.parametrize("links", LINKS)
def test_links_are_read_as_when_unpacked(links, kind, unpacked, tmp_path):
    LINKS[links](unpacked)
    archive = pack(unpacked, tmp_path / f"in/corpus.tar.{kind}".rstrip("."), f"w:{kind}")
    with tarfile.open(archive) as tar:
        assert any(member.islnk() or member.issym() for member in tar)
    assert_same_as(unpacked, archive.parent)
    expected = {row["id"]: len(row["audio"]) for row in read_shards(tmp_path / "out")["dev_clean"]}
    rows = load_dataset("librispeech", data_dir=archive.parent, split="dev_clean", streaming=True)
    assert {row["id"]: len(row["audio"]["array"]) for row in rows} == expected


def test_links_to_a_name_that_was_stored_twice_are_refused(unpacked, tmp_path):
    link_two_recordings(unpacked)
    first, *_, last = sorted(unpacked.rglob("*.flac"))
    with tarfile.open(pack(unpacked, tmp_path / "in/corpus.tar"), "a") as tar:
        tar.add(last, first.relative_to(unpacked))
    with pytest.raises(DamageError, match=f"{first.name} is stored twice"):
        convert(tmp_path / "in", tmp_path / "out")


def test_a_manifest_finds_a_link_in_a_tar(unpacked, tmp_path):
    audio = next(unpacked.rglob("*.flac")).read_bytes()
    with tarfile.open(tmp_path / "in/audio_0.tar", "w") as tar:
        (file := tarfile.TarInfo("a.flac")).size = len(audio)
        tar.addfile(file, io.BytesIO(audio))
        link = tarfile.TarInfo("b.flac")
        link.type, link.linkname = tarfile.LNKTYPE, "a.flac"
        tar.addfile(link)
    lines = (f'{{"audio_filepath": "{name}.flac", "shard_id": 0, "text": "{name}"}}\n' for name in "ab")
    (manifest := tmp_path / "in/tarred_audio_manifest.json").write_text("".join(lines))
    convert_loudly("manifest", manifest, tmp_path / "out", workers=1, progress=False, options={"split": "train"})
    assert sorted(row["text"] for row in read_shards(tmp_path / "out")["train"]) == ["a", "b"]


def test_a_sparse_member_is_not_misread(unpacked, tmp_path):
    os.truncate(next(unpacked.rglob("*.flac")), 4 << 20)
    subprocess.run(["tar", "--sparse", "-cf", tmp_path / "in/dev-clean.tar", "-C", unpacked, "."], check=True)
    with pytest.raises(DamageError, match="sparse file; unpack"):
        convert(tmp_path / "in", tmp_path / "out")


def test_a_member_that_has_left_its_tar_is_not_passed_over(corpora):
    data = (corpora / "librispeech" / "dev-clean.tar.gz").read_bytes()
    first, *_, last = TarPass(archive := KeptFile("dev-clean.tar.gz", len(data), data))
    reader = TarReader(archive)
    assert len(reader.read(first).read()) == first.size and reader.read(last).read() == reader.read(last).read() != b""
    with pytest.raises(StorageError, match="no longer in its archive"):
        TarReader(archive).read(replace(last, offset=last.offset + 512))


@pytest.mark.parametrize(
    "cut",
    [lambda _: b"", lambda data: bytes(len(data)), lambda data: data[:-5], lambda data: data[: len(data) // 2]],
    ids=["empty", "zeros", "end", "half"],
)
def test_a_tar_is_read_again_if_a_power_failure_cut_the_work_on_it(cut, librispeech):
    expected = librispeech.change("84-8408-0000.flac", lambda _: b"").packed().convert(skip_damaged=True).output
    librispeech.refusal()
    work = {path: path.read_bytes() for path in librispeech.out.rglob("*") if path.is_file()}
    assert any(b"84-8408.trans.txt" in data for data in work.values())
    for path, data in work.items():
        path.write_bytes(cut(data))
    convert(librispeech.data, librispeech.out, skip_damaged=True)
    assert librispeech.output == expected
