from support.copies import copy_of, librispeech  # noqa: F401
