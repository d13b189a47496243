"""KsponSpeech."""
