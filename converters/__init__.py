"""Utterances to shards, manifests and the Hub."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .conversion import convert
    from .curation.annotate import annotate
    from .hub.push import push
    from .indexing.index import index
    from .report.report import info
    from .verification import verify

__all__ = ["annotate", "convert", "index", "info", "push", "verify"]

# Imported on first use, so that each command pays only for its own libraries.
_HOMES = {
    "annotate": ".curation.annotate",
    "convert": ".conversion",
    "index": ".indexing.index",
    "info": ".report.report",
    "push": ".hub.push",
    "verify": ".verification",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
