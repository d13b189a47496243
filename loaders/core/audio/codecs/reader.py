"""A file for a C library to read."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...archives import File
from ...errors import DamageError


class Reader:
    """A library takes an error in reading for the end of the file, so it is kept to be raised afterwards."""

    def __init__(self, file: File, decoder_errors: type[Exception]) -> None:
        self._reader, self._size, self._decoder_errors = file.open(), file.size, decoder_errors
        self.tell = self._reader.tell
        self._error: BaseException | None = None

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self.tell(), self._size)[whence]
        return self._reader.seek(position) if 0 <= position < 1 << 62 else -1

    def readinto(self, buffer: memoryview | bytearray) -> int:
        try:
            return 0 if self._error else self._reader.readinto(buffer)
        except BaseException as error:
            self._error = error
            return 0

    def read(self, size: int) -> bytes:
        buffer = bytearray(size)
        return bytes(buffer[: self.readinto(buffer)])

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except self._decoder_errors as error:
            raise undecodable(error) from None
        finally:
            if self._error:
                raise self._error


def undecodable(error: Exception) -> DamageError:
    cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or str(error)
    return DamageError(f"it cannot be decoded ({cause.rstrip('.')})")
