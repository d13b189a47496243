"""LibriSpeech and Mini LibriSpeech."""
