"""LibriSpeech and Mini LibriSpeech."""

USAGE = "case=lower|upper"
