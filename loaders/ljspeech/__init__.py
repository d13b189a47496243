"""LJSpeech."""

USAGE = "(none)"
