"""Whatever libsndfile reads."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import soundfile

from ...archives import File
from ...errors import DamageError
from ..recording import Form, Recording, select


class Sndfile(Recording):
    def __init__(self, file: File) -> None:
        self.file, self._reader = file, _Reader(file)
        with self._reader.errors():
            self._sound = sound = soundfile.SoundFile(self._reader)
        self.form, self.frames = Form(sound.samplerate, sound.channels, None), sound.frames

    def read(self, first: int, last: int, channel: int | None = None) -> np.ndarray:
        sound = self._sound
        is_exact = sound.subtype in ("PCM_16", "ULAW", "ALAW")
        with self._reader.errors():
            if first != sound.tell():
                sound.seek(first)
            block = sound.read(last - first, "int16" if is_exact else "float32", always_2d=True)
        if len(block) < last - first and sound.format != "MP3":  # an MP3's length can be an estimate
            raise DamageError(f"the header promises {sound.frames} samples, but only {first + len(block)} can be read")
        return select(block, channel)


class _Reader:
    """libsndfile takes an error in reading for the end of the file, so it is kept to be raised afterwards."""

    def __init__(self, file: File) -> None:
        self._reader = file.open()
        self.seek, self.tell = self._reader.seek, self._reader.tell
        self._error: BaseException | None = None

    def readinto(self, buffer: memoryview) -> int:
        try:
            return 0 if self._error else self._reader.readinto(buffer)
        except BaseException as error:
            self._error = error
            return 0

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise DamageError(f"it cannot be decoded ({error.error_string.rstrip('.')})") from None
        finally:
            if self._error:
                raise self._error
