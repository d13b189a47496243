"""Listing zips of any length: the same files as `zipfile` finds, in little memory."""

import io
import struct
import tracemalloc
import zipfile
from collections import Counter
from contextlib import suppress

import pytest

from speechshards.loaders import DamageError
from speechshards.loaders.core.archives import KeptFile, zips
from speechshards.loaders.core.sources import source_type
from speechshards.loaders.corpus import Inventory, read_lines
from support.copies import zip_of

MEMBERS = {"a/001.pcm": b"one" * 50, "a/003.pcm": b"three" * 50, "한국어/002.txt": b"", "b\\004.pcm": bytes(range(256))}


def listed(data):
    return list(zips.members(KeptFile("in.zip", len(data), data)))


def contents(data):
    return {member.path.removeprefix("in.zip/"): member.read() for member in listed(data)}


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    "form", ["plain", "zip64", "comment", "program first", "padded", "long extras", "long names", "empty"]
)
def test_a_zip_reads_as_zipfile_reads_it(form, method, monkeypatch):
    if form == "zip64":  # the sizes of some members and the offsets of others then need the wide fields
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 200)
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.comment = b"x" * 65535 * (form == "comment")
        archive.mkdir("a")
        for name, data in MEMBERS.items() if form != "empty" else ():
            entry = zipfile.ZipInfo("folder/" * 200 * (form == "long names") + name)
            entry.extra = (b"\x99\x99\xd0\x07" + bytes(2000)) * (form == "long extras")
            archive.writestr(entry, data, method)
    data = b"#!" * 99 * (form == "program first") + out.getvalue() + bytes(512 * (form == "padded"))
    assert (b"PK\6\6" in data) == (form == "zip64")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        expected = {name.replace("\\", "/"): archive.read(name) for name in archive.namelist() if name[-1] != "/"}
    assert contents(data) == expected


@pytest.mark.parametrize("limit", [zipfile.ZIP64_LIMIT, 100])
def test_no_flipped_bit_loses_a_member_or_gives_it_another_name(limit, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
    whole = zip_of(MEMBERS, zipfile.ZIP_DEFLATED)
    expected = contents(whole)
    for position in range(len(whole)):
        for bit in range(8):
            with suppress(DamageError):
                data = whole[:position] + bytes([whole[position] ^ 1 << bit]) + whole[position + 1 :]
                found = contents(data)
                assert list(found.values()) == list(expected.values()), (position, bit)
                assert [name[-7:] for name in found] == [name[-7:] for name in expected], (position, bit)


@pytest.mark.parametrize("stated", [0xFFFF, 70_000 & 0xFFFF])
def test_a_count_that_outgrew_its_field_is_no_damage(stated):
    whole = zip_of({"a": b""})
    entry, start = whole[whole.index(b"PK\1\2") : -22], whole.index(b"PK\1\2")
    end = struct.pack("<4s4xHHLL2x", b"PK\5\6", stated, stated, len(entry) * 70_000, start)
    assert len(listed(whole[:start] + entry * 70_000 + end)) == 70_000


@pytest.mark.parametrize("limit", [zipfile.ZIP64_LIMIT, 100])
def test_the_last_volume_of_a_split_zip_is_named_as_such(limit, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
    data = bytearray(zip_of(MEMBERS))
    data[data.index(b"PK\6\6") + 16 if b"PK\6\6" in data else -18] = 1
    assert len(contents(bytes(data))) == len(MEMBERS)  # some archivers count their only volume from 1
    with pytest.raises(DamageError, match=r"split zip.*unpack"):
        listed(bytes(data[100:]))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_long_transcript_is_checked_whole_but_never_held(method):
    line = "한국어 " * 100
    whole = zip_of({"train.trn": ("\ufeff" + f"{line}\r\n" * 12_000).encode()}, method)
    (member,) = listed(whole)
    tracemalloc.start()
    try:
        assert Counter(text for _, text in read_lines(member, "cp949")) == {line.strip(): 12_000}
        assert tracemalloc.get_traced_memory()[1] < member.size / 2
    finally:
        tracemalloc.stop()
    middle = len(whole) // 2
    with pytest.raises(DamageError, match="checksum"):
        read_lines(*listed(whole[:middle] + bytes([whole[middle] ^ 0x55]) + whole[middle + 1 :]))


def test_a_long_listing_is_not_held_in_memory(tmp_path):
    count = 20_000
    data = zip_of({f"KsponSpeech_{number:06}.pcm": b"ab" for number in range(count)})
    inventory = Inventory(source_type("ksponspeech")(tmp_path))
    tracemalloc.start()
    inventory.add([KeptFile("in.zip", len(data), data)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(inventory.audio) == count and inventory.audio["KsponSpeech_019999"].read() == b"ab"
    assert peak < 100 * count
