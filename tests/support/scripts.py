"""Python scripts in processes of their own."""

import os
import subprocess
import sys

import pytest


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
