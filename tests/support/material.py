"""Inputs for the export tests. The sentences are model-written."""

import json
from functools import partial

import numpy as np
import pyarrow as pa

from speechshards.converters import convert
from speechshards.loaders.corpus import About, Clip, KeptFile, Source, Utterance, encode

export = partial(convert, workers=1, progress=False)

EVERY_FORMAT = [
    "deepspeech",
    "speechbrain-csv",
    "speechbrain-json",
    "nemo",
    "lhotse",
    "kaldi",
    "fairseq",
    "audiofolder",
]
IN_SHARDS = ["nemo", "lhotse", "fairseq"]

AWKWARD_TEXTS = {
    "007": "NA",
    "NA": "007",
    "quotes": 'she said "no, thanks", and it\'s done',
    "braces": "{data_root} and } and {0",
    "dollar": "it costs $5",
    "lone-dollar": "a $ alone",
    "newline": "one line\nand another",
    "return": "one line\rand another",
    "separator": "one line\u2028and another",
    "spaces": " led\tby\u00a0a  space ",
    "pipe": "either | or",
    "reserved": "<s> opens",
    "hash": "# 1 \\ 2",
    "date": "2020-01-01",
    "korean": "안녕 하세요",
    "empty": "",
    "null": None,
    "a.b/../c": "dots and slashes",
    "two words, $one {more}": "an odd id",
    "발화": "a korean id",
    "x" * 300: "a long id",
}


def tone(utterance_id):
    """Samples that only this id has."""
    rng = np.random.default_rng(list(utterance_id.encode()))
    return rng.integers(-9000, 9000, rng.integers(800, 1600), np.int16)


class Spoken(Source):
    name = "spoken"

    def __init__(self, texts, speakers=None, splits=None, language=None, extras=None):
        """Each argument but the language is a dict by id."""
        super().__init__(None, None, {})
        self.about = About(language=language)
        self.texts, self.speakers, self.splits, self.extras = texts, speakers or {}, splits or {}, extras or {}

    def extra_columns(self):
        return {name: pa.string() for row in self.extras.values() for name in row}

    def utterances(self, workspace):
        for number, (key, text) in enumerate(self.texts.items()):
            data = encode(tone(key), 16000, "wav")
            clip, split = Clip(KeptFile(f"{number}.wav", len(data), data)), self.splits.get(key, "train")
            yield Utterance(key, split, clip, text, text, self.speakers.get(key), self.extras.get(key, {}))


def not_held(out, name):
    """The reason for each id that this format lacks."""
    lines = [line for line in map(json.loads, (out / "skipped.jsonl").read_bytes().splitlines()) if "format" in line]
    reasons = [(line["id"], line["reason"]) for line in lines if line["format"] == name]
    assert len(dict(reasons)) == len(reasons)
    return dict(reasons)
