"""WebDataset tars as other people make them."""

import io
import json
import tarfile

import numpy as np
import soundfile

from .media import sound


def encoded(samples, kind="flac", rate=16000):
    soundfile.write(out := io.BytesIO(), samples, rate, format=kind)
    return out.getvalue()


def write_tar(path, members, mode="w", **options):
    """`members` are names with bytes, text, or values to write as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode, **options) as tar:
        for name, content in members:
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            data, entry = text if isinstance(text, bytes) else text.encode(), tarfile.TarInfo(name)
            entry.size, entry.mtime = len(data), 1.5  # in pax format, a fraction gives each member a second header
            tar.addfile(entry, io.BytesIO(data))
    return path


def write_corpus(folder, kind="flac", mode="w"):
    """A speaker in each tar, with JSON like Emilia's. Returns samples, text and speaker, by split and id."""
    truth = {}
    for speaker, name in enumerate(("dev-000", "train-000", "train-001", "train-002")):
        members = []
        for number in range(6):
            key, samples = f"S{speaker}_W{number}", sound(0.2 + number / 10, seed=10 * speaker + number)[:, 0]
            fields = {"id": key, "text": f" Say {key}.", "duration": 9, "speaker": f"S{speaker}", "dnsmos": number / 2}
            members += [(f"{key}.json", fields), (f"{key}.{kind}", encoded(samples, kind))]
            truth.setdefault(name[:-4], {})[key] = samples, f"Say {key}.", f"S{speaker}"
        write_tar(folder / f"{name}.tar{'.gz' * (mode == 'w:gz')}", members, mode)
    return truth


def assert_rows(rows, truth):
    """Each row has its `audio` as int16."""
    assert len(rows) == len(truth)
    np.testing.assert_equal({row["id"]: (row["audio"], row["text"], row["speaker_id"]) for row in rows}, truth)
