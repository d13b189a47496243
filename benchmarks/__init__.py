"""speechshards beside its peers. Run `python -m benchmarks --help`."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))  # for its loopback servers
import_module("support.loopback")
