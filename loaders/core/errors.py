"""The errors that users see. Each message names the file, the cause and the remedy."""


class SpeechShardsError(Exception):
    """Base of every error that is meant to be read without a traceback."""


class UsageError(SpeechShardsError, ValueError):
    """The request is wrong, whatever the data."""


class DataError(SpeechShardsError):
    """The input or the output folder is not what the request needs."""


class DamageError(DataError):
    """A file's content is broken, and reading it again will not help."""


class StorageError(SpeechShardsError):
    """A disk or a service failed."""


class MissingFileError(StorageError):
    """The store answered, and has no such file."""


class OutageError(StorageError):
    """A service kept failing for as long as we try."""
