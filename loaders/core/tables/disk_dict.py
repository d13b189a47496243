"""Python values by key, in bounded memory. It is on SQLite, which looks up one key 150 times as fast as DuckDB."""

import pickle
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .database import out_of_room

_MOST_AHEAD, _LARGEST_AHEAD = 128, 1024  # values, and bytes of each


class DiskDict[K: (str, int), V](Mapping[K, V]):
    """Lists its keys in order. Any thread may use it."""

    def __init__(self) -> None:
        # SQLite makes its file, which has no name, only once the cache is full.
        self._database, self._lock = sqlite3.connect("", check_same_thread=False), threading.Lock()
        weakref.finalize(self, self._database.close)
        self._database.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA cache_size = -8192;"
            "CREATE TABLE entries (key UNIQUE, value)"
        )
        self._claimed = bytearray(1)  # by rowid, and those start at 1
        self._ahead: dict[Any, tuple[Any, int, bytes | None]] = {}
        self._hits = 0

    def add(self, key: K, value: V) -> bool:
        """False, with nothing changed, if the key is taken."""
        return not self.add_all([key], [value])

    def add_all(self, keys: Sequence[K], values: Sequence[V]) -> list[int]:
        """Some hundreds at a time are quickest. Returns the places of those whose key was taken."""
        cells: list[Any] = [None] * 2 * len(keys)
        cells[::2], cells[1::2] = map(_stored, keys), map(self._encode, values)
        with self._lock:
            before = len(self)
            rows = ",".join(["(?,?)"] * len(keys))
            self._claimed += bytes(self._run(f"INSERT OR IGNORE INTO entries VALUES {rows}", cells).rowcount)
            if len(self) == before + len(keys):
                return []
            new = {key for (key,) in self._run("SELECT key FROM entries WHERE rowid > ?", [before])}
        firsts = {cells[::2].index(key) for key in new}
        return [place for place in range(len(keys)) if place not in firsts]

    def __setitem__(self, key: K, value: V) -> None:
        if not self.add(key, value):
            with self._lock:
                self._run("UPDATE entries SET value = ? WHERE key = ?", [self._encode(value), _stored(key)])
                self._ahead = {}

    def claim(self, key: K) -> V | None:
        """Like `get`, and notes that the value has been used. It is quickest for keys that come in order."""
        found = self._ahead.get(stored := _stored(key))
        if found and found[2] is not None:
            self._hits += 1
        elif not (found := self._read_ahead(stored)):
            return None
        self._claimed[found[1]] = True
        return self._decode(found[2])  # type: ignore[arg-type]

    def unclaimed(self) -> Iterator[K]:
        if self._claimed.count(False) > 1:
            yield from (key for key, number in self._listed() if not self._claimed[number])

    def __getitem__(self, key: K) -> V:
        if not (found := self._find(key)):
            raise KeyError(key)
        return self._decode(found[0])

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

    def _find(self, key: K) -> tuple[bytes] | None:
        with self._lock:
            return self._run("SELECT value FROM entries WHERE key = ?", [_stored(key)]).fetchone()

    def _read_ahead(self, key: int | bytes) -> tuple[Any, int, bytes | None] | None:
        """Along with those that follow it: twice as many as were of use the last time."""
        value = f"CASE WHEN key = ?1 OR length(value) < {_LARGEST_AHEAD} THEN value END"
        query = f"SELECT key, rowid, {value} FROM entries WHERE key >= ?1 ORDER BY key LIMIT ?2"
        with self._lock:
            rows = self._run(query, [key, min(2 * self._hits + 2, _MOST_AHEAD)]).fetchall()
            self._ahead, self._hits = {row[0]: row for row in rows}, 0
            return self._ahead.get(key)

    def _listed(self) -> Iterator[tuple[Any, int]]:
        for key, number in self._database.execute("SELECT key, rowid FROM entries ORDER BY key"):
            yield key if isinstance(key, int) else key.decode(errors="surrogatepass"), number

    def _run(self, statement: str, cells: list[Any]) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, cells)
        except sqlite3.DatabaseError as error:
            raise out_of_room(error) from None


def _stored(key: str | int) -> int | bytes:
    return key.encode("utf-8", "surrogatepass") if isinstance(key, str) else key  # file names need not be text
