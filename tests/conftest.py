import signal

import support.loopback  # noqa: F401

pytest_plugins = ["support.corpora", "support.hub", "support.scripts", "support.services"]

# A background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: `tests/run` leaves it out, unless given --all")
