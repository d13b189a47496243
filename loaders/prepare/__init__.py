"""Turning a source's utterances into rows with encoded audio, as resumable tasks."""
