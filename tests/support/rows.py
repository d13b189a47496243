"""Comparing the rows of a `datasets` object with those of shards."""

import numpy as np


def plain(rows):
    """By id, with each audio column as its rate and the bytes of its 16-bit samples."""
    rows = [dict(row) for row in rows]
    for row in rows:
        for name in [name for name in row if name.endswith("audio")]:
            audio = row[name]
            if isinstance(audio, np.ndarray):  # from `read_shards`
                row[name] = row["rate"], audio.tobytes()
            else:
                row[name] = audio["sampling_rate"], (np.asarray(audio["array"]) * 32768).astype(np.int16).tobytes()
        for name in ("key", "txt", "rate"):
            row.pop(name, None)
    assert rows
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row for row in rows}


def plain_splits(splits):
    return {str(name): plain(rows) for name, rows in splits.items()}
