"""Python values by key, in bounded memory. It is on SQLite, which looks up one key 150 times as fast as DuckDB."""

import pickle
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from .database import out_of_room


class DiskDict[K: (str, int), V](Mapping[K, V]):
    """Lists its keys in order. Any thread may use it."""

    def __init__(self) -> None:
        # SQLite makes its file, which has no name, only once the cache is full.
        self._database, self._lock = sqlite3.connect("", check_same_thread=False), threading.Lock()
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192; CREATE TABLE entries (key UNIQUE, value)"
        )
        self._claimed = bytearray(1)  # by rowid, and those start at 1

    def add(self, key: K, value: V) -> bool:
        """False, with nothing changed, if the key is taken."""
        with self._lock:
            if is_new := self._run("INSERT OR IGNORE INTO entries VALUES (?, ?)", key, self._encode(value)).rowcount:
                self._claimed.append(False)
        return bool(is_new)

    def __setitem__(self, key: K, value: V) -> None:
        if not self.add(key, value):
            with self._lock:
                self._run("UPDATE entries SET value = ?2 WHERE key = ?1", key, self._encode(value))

    def claim(self, key: K) -> V | None:
        """Like `get`, and notes that the value has been used."""
        if not (found := self._find(key)):
            return None
        self._claimed[found[0]] = True
        return self._decode(found[1])

    def unclaimed(self) -> Iterator[K]:
        if self._claimed.count(False) > 1:
            yield from (key for key, number in self._listed() if not self._claimed[number])

    def __getitem__(self, key: K) -> V:
        if not (found := self._find(key)):
            raise KeyError(key)
        return self._decode(found[1])

    def __contains__(self, key: Any) -> bool:
        return key is not None and self._find(key) is not None

    def __iter__(self) -> Iterator[K]:
        return (key for key, _ in self._listed())

    def __len__(self) -> int:
        return len(self._claimed) - 1

    def _encode(self, value: V) -> bytes:
        return pickle.dumps(value)

    def _decode(self, data: bytes) -> V:
        return pickle.loads(data)

    def _find(self, key: K) -> tuple[int, bytes] | None:
        with self._lock:
            return self._run("SELECT rowid, value FROM entries WHERE key = ?", key).fetchone()

    def _listed(self) -> Iterator[tuple[Any, int]]:
        for key, number in self._database.execute("SELECT key, rowid FROM entries ORDER BY key"):
            yield key if isinstance(key, int) else key.decode(errors="surrogatepass"), number

    def _run(self, statement: str, key: K, *values: bytes) -> sqlite3.Cursor:
        stored = key if isinstance(key, int) else key.encode(errors="surrogatepass")  # file names need not be text
        try:
            return self._database.execute(statement, (stored, *values))
        except sqlite3.DatabaseError as error:
            raise out_of_room(error) from None
