import json
import shutil

import pytest

from speechshards.converters import convert
from support.corpora import read_shards


class Corpus:
    """Files, and a manifest that lists them or their segments."""

    def __init__(self, folder):
        self.folder, self.out, self._lines = folder, folder / "out", []

    def add(self, name, data=None, start=None, seconds=None, id=None):
        """The id defaults to the file's name, with `-` for its dot."""
        if data is not None:
            (self.folder / name).write_bytes(data)
        line = {"id": id or name.replace(".", "-"), "audio_filepath": name, "text": "words"}
        self._lines.append(line if start is None else line | {"offset": start, "duration": seconds})
        return line["id"]

    def clear(self):
        self._lines.clear()

    def convert(self, **options):
        """The rows by id. `damage` then has the cause for each id that was left out."""
        shutil.rmtree(self.out, ignore_errors=True)
        (manifest := self.folder / "train.json").write_text("".join(json.dumps(line) + "\n" for line in self._lines))
        self.result = convert("manifest", manifest, self.out, workers=1, progress=False, skip_damaged=True, **options)
        skipped = self.out / "skipped.jsonl"
        lines = map(json.loads, skipped.read_text().splitlines() if skipped.exists() else [])
        self.damage = {line["id"]: line["cause"] for line in lines}
        return {row["id"]: row for row in read_shards(self.out).get("train", [])}


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path)
