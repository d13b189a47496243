"""VCTK."""

USAGE = "microphone=2|1"
