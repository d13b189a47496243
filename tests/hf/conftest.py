import os
import subprocess
import sys

import datasets
import pytest


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # it asks a host other than the Hub's


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new process, and returns what it printed."""

    def run(code, *arguments, cwd=tmp_path):
        (script := tmp_path / "script.py").write_text(code)
        environment = os.environ | {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
        command = [sys.executable, script, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
