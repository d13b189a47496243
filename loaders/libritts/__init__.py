"""LibriTTS and LibriTTS-R."""

USAGE = "restored=false"
