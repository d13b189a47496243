"""Writing a shard again with other values in its text and JSON members. The audio is copied."""

from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from ...loaders.core.errors import DamageError
from ...loaders.core.format import (
    CHECKSUM,
    OFFSET,
    SIZE,
    TRAILER,
    Shard,
    ShardFolder,
    checksum,
    member,
    member_size,
    parse_sample,
    sample_key,
)
from ...loaders.core.storage import Folder


class Rewritten(NamedTuple):
    """Of each sample."""

    sizes: np.ndarray
    checksums: np.ndarray

    def places(self) -> dict[str, np.ndarray]:
        return {OFFSET: np.cumsum(self.sizes) - self.sizes, SIZE: self.sizes, CHECKSUM: self.checksums}


def rewrite(folder: Folder, shard: Shard, rows: pa.Table, columns: list[str], staged: Folder) -> Rewritten:
    """`rows` has the samples' places, and the values that `columns` are to have."""
    result = Rewritten(np.empty(len(rows), np.int64), np.empty(len(rows), np.uint64))
    values = rows.to_pylist()
    with staged.create(shard.name) as file:
        for number, (row, data) in enumerate(zip(values, ShardFolder(folder).read(shard, values), strict=True)):
            if isinstance(data, DamageError):
                raise data
            audio, fields = parse_sample(data)
            fields |= {name: row[name] for name in columns}
            key, text = sample_key(row["id"]), (fields["text"] or "").encode()
            kept = data[: sum(member_size(len(each)) for each in audio)]
            sample = b"".join((kept, *member(f"{key}.txt", text), *member(f"{key}.json", orjson.dumps(fields))))
            result.sizes[number], result.checksums[number] = file.write(sample), checksum(sample)
        file.write(TRAILER)
    return result
