"""Multilingual LibriSpeech."""

USAGE = "language=de,nl,..."
