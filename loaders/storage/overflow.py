"""Collections that overflow to a nameless temporary file, for an entry for each utterance of a large corpus."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator

from ..errors import StorageError


class _Overflow:
    """SQLite creates its file only once the cache is full, and prefers a disk to a /tmp that may be in memory."""

    def __init__(self, columns: str, cache_kb: int, page_kb: int) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            f"PRAGMA page_size = {page_kb << 10}; PRAGMA journal_mode = OFF; PRAGMA cache_size = -{cache_kb};"
            f"CREATE TABLE entries ({columns})"
        )

    def _execute(self, statement: str, *values: bytes | memoryview | int) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"A temporary file for the list of utterances: {error}. Set TMPDIR to a folder with room."
            ) from None


class OverflowList(_Overflow):
    """Of blocks of bytes. Any thread may read it."""

    def __init__(self) -> None:
        super().__init__("value BLOB", cache_kb=2 << 10, page_kb=16)
        self._length = 0
        self._lock = threading.Lock()

    def append(self, value: bytes | memoryview) -> int:
        """Returns its position."""
        with self._lock:
            self._execute("INSERT INTO entries (rowid, value) VALUES (?, ?)", self._length, value)
            self._length += 1
            return self._length - 1

    def __getitem__(self, position: int) -> bytes:
        with self._lock:
            return self._execute("SELECT value FROM entries WHERE rowid = ?", position).fetchone()[0]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(self._length))

    def __len__(self) -> int:
        return self._length


class OverflowDict(_Overflow):
    """From text to bytes. Entries are numbered from 1 as they come, and listed in order of key."""

    def __init__(self) -> None:
        super().__init__("key BLOB UNIQUE, value BLOB", cache_kb=8 << 10, page_kb=4)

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


def _encode(key: str) -> bytes:
    return key.encode(errors="surrogatepass")  # file names need not be valid text
