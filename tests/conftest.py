import support.loopback  # noqa: F401

pytest_plugins = ["support.corpora", "support.hub", "support.services"]
