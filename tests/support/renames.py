"""Every file of ours gets its name by `os.replace`, which makes that the place to watch or to stop a run."""

import os
from contextlib import contextmanager

import pytest


@contextmanager
def before_naming(ending, action):
    def replace(source, target, replace=os.replace):
        if str(target).endswith(ending):
            action()
        replace(source, target)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", replace)
        yield


@contextmanager
def interrupted_at(ending, after=0):
    """Ctrl-C comes once so many files of that ending have been named."""
    allowed = iter(range(after))

    def interrupt():
        if next(allowed, None) is None:
            raise KeyboardInterrupt

    with before_naming(ending, interrupt), pytest.raises(KeyboardInterrupt):
        yield
