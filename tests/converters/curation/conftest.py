import shutil

import numpy as np
import pytest
import soundfile

from speechshards.loaders.corpus import SENTENCES


@pytest.fixture
def out(shards, tmp_path):
    return shutil.copytree(shards / "swb", tmp_path / "out")


@pytest.fixture
def week(tmp_path):
    """Writes a manifest of these numbered utterances. Each number always has the same audio, text and speaker."""

    def write(numbers, name="week", extension="wav", **columns):
        (folder := tmp_path / "in" / name).mkdir(parents=True, exist_ok=True)
        lines = [",".join(["id", "path", "text", "speaker_id", *columns])]
        for n in numbers:
            samples = np.random.default_rng(n).integers(-9000, 9000, 1600 + 160 * (n % 5), np.int16)
            soundfile.write(folder / f"{n}.{extension}", samples, 16000)
            lines.append(",".join([f"u{n:03d}", f"{n}.{extension}", SENTENCES[n % 8], f"s{n // 4}", *columns.values()]))
        (folder / "train.csv").write_text("\n".join(lines))
        return folder / "train.csv"

    return write
