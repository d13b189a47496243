"""Samples straight from local shards."""

from ...core.storage import OpenFile
from ..catalog import Address, ShardFile

_MOST_OPEN = 64  # a window draws on about half as many


class Disk:
    """Keeps shards open, since at each system call the threads may have to queue for the GIL."""

    def __init__(self, files: list[ShardFile]) -> None:
        self._files = files
        self._open: dict[int, OpenFile] = {}

    def read(self, address: Address) -> bytes:
        if not (file := self._open.get(address.shard)):
            if len(self._open) >= _MOST_OPEN:
                self.close()
            shard = self._files[address.shard]
            file = self._open[address.shard] = OpenFile(shard.stored.home.folder.locate(shard.name))
        return file.read(address.offset, address.size)

    def close(self) -> None:
        """A file that another thread is reading closes when that is done."""
        self._open.clear()
