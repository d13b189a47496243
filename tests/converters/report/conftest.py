import zlib

import numpy as np
import pyarrow as pa
import pytest

from speechshards.converters import convert
from speechshards.loaders.core.archives import KeptFile
from speechshards.loaders.core.audio import encode
from speechshards.loaders.core.corpus import About, Clip, Omission, Source, Utterance
from speechshards.loaders.core.corpus.miniature import babble

_COMMON = ("split", "id", "text", "raw_text", "speaker_id", "seconds", "sound", "clean")


class _Rows(Source):
    """Rows with the same `sound`, which is the id unless given, have the same audio."""

    def __init__(self, rows, name, about):
        self.name, self.about, self.rows = name, about, [row for row in rows if isinstance(row, dict)]
        self.omissions = [row for row in rows if isinstance(row, Omission)]
        super().__init__(None, None, {})

    def extra_columns(self):
        names = dict.fromkeys(name for row in self.rows for name in row if name not in _COMMON)
        return {name: pa.array([row.get(name) for row in self.rows]).type for name in names}

    def audio_columns(self):
        return ["audio", "clean_audio"] if "clean" in self.rows[0] else ["audio"]

    def utterances(self, workspace):
        yield from self.omissions
        columns = self.extra_columns()
        for row in self.rows:
            text, seconds = row.get("text", "a cat"), row.get("seconds", 0.5)
            sounds = [row.get("sound", row["split"] + row["id"]), *[row.get("clean")] * ("clean" in row)]
            audio, *more = (_clip(sound, seconds) for sound in sounds)
            extras = {name: row.get(name) for name in columns}
            texts = text, row.get("raw_text", text)
            yield Utterance(row["id"], row["split"], audio, *texts, row.get("speaker_id"), extras, tuple(more))


def _clip(sound, seconds):
    """`sound` is the samples, or a name for them."""
    if isinstance(sound, str):
        sound = babble(seconds, 16000, np.random.default_rng(zlib.crc32(sound.encode()))) * (sound != "silence")
    data = encode(sound, 16000, "wav")
    return Clip(KeptFile(f"{zlib.crc32(data)}.wav", len(data), data))


@pytest.fixture
def dataset(tmp_path):
    """Converts rows, which are dicts with at least a split and an id, and returns the output folder."""

    def make(*rows, source="rows", about=None, out=tmp_path / "out", **options):
        convert(_Rows(rows, source, about or About()), out, workers=1, progress=False, **options)
        return out

    return make
