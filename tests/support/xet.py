"""The upload side of Xet's storage, as far as the real `hf_xet` client needs it."""

import struct

import numpy as np
import pyarrow as pa

_RECORD = 48  # every part of a shard has this size
_HAS_VERIFICATION, _HAS_SHA256 = 1 << 31, 1 << 30


def chunks_of(xorb):
    """A xorb is a run of chunks, each plain, in LZ4, or in LZ4 with its bytes grouped by their position modulo 4."""
    chunks, position = [], 0
    while position < len(xorb):
        header, position = xorb[position : position + 8], position + 8
        packed_size, scheme, size = (
            int.from_bytes(header[1:4], "little"),
            header[4],
            int.from_bytes(header[5:], "little"),
        )
        data, position = xorb[position : position + packed_size], position + packed_size
        if scheme:
            data = pa.decompress(data, size, "lz4", asbytes=True)
        if scheme == 2:
            plain = np.empty(size, np.uint8)
            plain[np.argsort(np.arange(size) % 4, kind="stable")] = np.frombuffer(data, np.uint8)
            data = plain.tobytes()
        chunks.append(data)
    return chunks


def files_of(shard, xorbs):
    """The content of each file that a shard lists, and the xorbs that hold it. `xorbs` has their chunks, by hash."""
    records = (shard[start : start + _RECORD] for start in range(_RECORD, len(shard), _RECORD))
    while not (header := next(records)).startswith(b"\xff" * 32):
        flags, count = struct.unpack_from("<II", header, 32)
        terms = [struct.unpack("<4Q8xII", next(records)) for _ in range(count)]
        for _ in range(count * bool(flags & _HAS_VERIFICATION) + bool(flags & _HAS_SHA256)):
            next(records)
        spans = [("".join(f"{word:016x}" for word in words), first, last) for *words, first, last in terms]
        yield b"".join(chunk for xorb, first, last in spans for chunk in xorbs[xorb][first:last]), {s[0] for s in spans}
