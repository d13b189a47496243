import sys

import pytest

from speechshards.loaders import ShardStream, UsageError


def test_to_torch_gives_the_install_command(shards, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError, match="pip install torch"):
        ShardStream(shards / "swb", "train").to_torch()
