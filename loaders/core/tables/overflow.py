"""Collections that overflow to a nameless temporary file, for an entry for each utterance of a large corpus."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property

from ..errors import StorageError

_HELD_SIZE = 256 << 10


class _Database:
    """SQLite creates its file only once the cache is full, and prefers a disk to a /tmp that may be in memory."""

    def __init__(self, columns: str, cache_kb: int, page_kb: int) -> None:
        self._connection = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._connection.close)
        self._connection.executescript(
            f"PRAGMA page_size = {page_kb << 10}; PRAGMA journal_mode = OFF; PRAGMA cache_size = -{cache_kb};"
            f"CREATE TABLE entries ({columns})"
        )

    def execute(self, statement: str, *values: bytes | memoryview | int) -> sqlite3.Cursor:
        try:
            return self._connection.execute(statement, values)
        except sqlite3.DatabaseError as error:
            raise _explained(error) from None


class OverflowList:
    """Of blocks of bytes. Any thread may read it."""

    def __init__(self, held: Iterable[bytes] = ()) -> None:
        self._held = list(held)  # the first few, since a database takes more memory than a small split does
        self._length, self._size = len(self._held), sum(map(len, self._held))
        self._lock = threading.Lock()

    def append(self, value: bytes | memoryview) -> int:
        """Returns its position."""
        with self._lock:
            self._size += len(value)
            if self._size <= _HELD_SIZE:
                self._held.append(bytes(value))
            else:
                self._database.execute("INSERT INTO entries (rowid, value) VALUES (?, ?)", self._length, value)
            self._length += 1
            return self._length - 1

    def __getitem__(self, position: int) -> bytes:
        if position < len(self._held):
            return self._held[position]
        with self._lock:
            return self._database.execute("SELECT value FROM entries WHERE rowid = ?", position).fetchone()[0]

    def __iter__(self) -> Iterator[bytes]:
        return map(self.__getitem__, range(self._length))

    def __len__(self) -> int:
        return self._length

    def __reduce__(self) -> tuple[type[OverflowList], tuple[list[bytes]]]:
        return OverflowList, (list(self),)

    @cached_property
    def _database(self) -> _Database:
        return _Database("value BLOB", cache_kb=2 << 10, page_kb=16)


class OverflowDict:
    """From text to bytes. Entries are numbered from 1 as they come, and listed in order of key."""

    def __init__(self) -> None:
        self._execute = _Database("key BLOB UNIQUE, value BLOB", cache_kb=8 << 10, page_kb=4).execute

    def add(self, key: str, value: bytes = b"") -> bool:
        """False, with nothing changed, if the key is there."""
        return self._execute("INSERT OR IGNORE INTO entries VALUES (?, ?)", _encode(key), value).rowcount == 1

    def replace(self, key: str, value: bytes) -> None:
        self._execute("UPDATE entries SET value = ? WHERE key = ?", value, _encode(key))

    def find(self, key: str) -> tuple[int, bytes] | None:
        return self._execute("SELECT rowid, value FROM entries WHERE key = ?", _encode(key)).fetchone()

    def numbered_keys(self) -> Iterator[tuple[int, str]]:
        try:
            for number, key in self._execute("SELECT rowid, key FROM entries ORDER BY key"):
                yield number, key.decode(errors="surrogatepass")
        except sqlite3.DatabaseError as error:
            raise _explained(error) from None


def _explained(error: sqlite3.DatabaseError) -> StorageError:
    return StorageError(
        f"A temporary file for the list of utterances: {error}. "
        "Set TMPDIR to a folder with room before the program starts, and run it again."
    )


def _encode(key: str) -> bytes:
    return key.encode(errors="surrogatepass")  # file names need not be valid text
