from support.copies import copy_of, kspon, librispeech, published, swb, voicebank  # noqa: F401
