from support.copies import copy_of, kspon, librispeech, swb, voicebank  # noqa: F401
