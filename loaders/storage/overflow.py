"""A dictionary that overflows to a nameless temporary file, for an entry for each utterance of a large corpus."""

import sqlite3
import weakref
from collections.abc import Iterator

from ..errors import StorageError

_CACHE_KB = 8 << 10


class OverflowDict:
    """From text to bytes. Entries are numbered from 1 as they come, and listed in order of key."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KB};"
            "CREATE TABLE entries (key BLOB UNIQUE, value BLOB)"
        )

    def add(self, key: str, value: bytes = b"") -> bool:
        """False, with nothing changed, if the key is there."""
        return self._execute("INSERT OR IGNORE INTO entries VALUES (?, ?)", _encode(key), value).rowcount == 1

    def replace(self, key: str, value: bytes) -> None:
        self._execute("UPDATE entries SET value = ? WHERE key = ?", value, _encode(key))

    def find(self, key: str) -> tuple[int, bytes] | None:
        return self._execute("SELECT rowid, value FROM entries WHERE key = ?", _encode(key)).fetchone()

    def numbered_keys(self) -> Iterator[tuple[int, str]]:
        for number, key in self._execute("SELECT rowid, key FROM entries ORDER BY key"):
            yield number, key.decode(errors="surrogatepass")

    def _execute(self, statement: str, *values: bytes) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"A temporary file for the list of utterances: {error}. Set TMPDIR to a folder with room."
            ) from None


def _encode(key: str) -> bytes:
    return key.encode(errors="surrogatepass")  # file names need not be valid text
