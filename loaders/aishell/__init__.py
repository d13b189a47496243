"""AISHELL-1."""

USAGE = "(none)"
