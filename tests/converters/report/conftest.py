import zlib

import numpy as np
import pyarrow as pa
import pytest

from speechshards.converters import convert
from speechshards.loaders.core.archives.files import KeptFile
from speechshards.loaders.core.audio import wav
from speechshards.loaders.core.corpus.about import About
from speechshards.loaders.core.corpus.miniature import babble
from speechshards.loaders.core.corpus.source import Source
from speechshards.loaders.core.corpus.utterance import Clip, Omission, Utterance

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
        for row in self.rows:
            text, seconds = row.get("text", "a cat"), row.get("seconds", 0.5)
            sounds = [row.get("sound", row["split"] + row["id"]), *[row.get("clean")] * ("clean" in row)]
            audio, *more = (_clip(sound, seconds) for sound in sounds)
            extras = {name: row.get(name) for name in self.extra_columns()}
            texts = text, row.get("raw_text", text)
            yield Utterance(row["id"], row["split"], audio, *texts, row.get("speaker_id"), extras, tuple(more))


def _clip(sound, seconds):
    seed = zlib.crc32(sound.encode())
    samples = babble(seconds, 16000, np.random.default_rng(seed))
    data = wav.encode(samples * (sound != "silence"), 16000)
    return Clip(KeptFile(f"{seed}-{seconds}.wav", len(data), data))


@pytest.fixture
def dataset(tmp_path):
    """Converts rows, which are dicts with at least a split and an id, and returns the output folder."""

    def make(*rows, source="rows", about=None, out=tmp_path / "out", **options):
        convert(_Rows(rows, source, about or About()), out, workers=1, progress=False, **options)
        return out

    return make
