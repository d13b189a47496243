import os
import re
import subprocess
import sys

import pytest

from support.corpora import ROOT


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks use Linux's CPU affinity and memory figures")
def test_the_benchmark_prints_a_ratio_for_each_corpus(tmp_path):
    options = "convert --hours 0.01 --repeats 1 --corpus swb --corpus ksponspeech --without lhotse --scratch"
    command = [sys.executable, "-m", "benchmarks", *options.split(), os.fspath(tmp_path)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert re.findall(r"^\| (\w+) \| [\d.]+ \| [\d.]+ \| [\d.]+x \|", result.stdout, re.MULTILINE) == [
        "swb",
        "ksponspeech",
    ]
    assert not list(tmp_path.iterdir())
