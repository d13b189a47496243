"""A user's files, to import."""

import numpy as np
import soundfile

from speechshards.converters import convert
from support.corpora import read_shards


class Home:
    """A user's folder, with one second of audio in each of a.wav and b.wav."""

    def __init__(self, folder, source):
        self.source, self.folder, self.out = source, folder, folder / "out"
        self.a, self.b = self.audio("a.wav"), self.audio("b.wav")

    def audio(self, name, seconds=1, rate=16000, channels=1):
        shape = (round(seconds * rate), channels)
        samples = np.random.default_rng(list(name.encode())).integers(-4000, 4000, shape, np.int16).squeeze()
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(self.folder / name, samples, rate)
        return samples

    def write(self, name, content):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def convert(self, name, content=None, out=None, **options):
        """The rows of all splits, by id."""
        if content is not None:
            self.write(name, content)
        out = self.folder / (out or "out")
        self.result = convert(self.source, self.folder / name, out, workers=1, progress=False, **options)
        return {row["id"]: row for rows in read_shards(out).values() for row in rows}
