"""KsponSpeech."""

USAGE = "transcription=orthographic|phonetic, punctuation=false"
