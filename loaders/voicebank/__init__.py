"""VoiceBank-DEMAND."""

USAGE = "speakers=28|56|all, valid_speakers=p226,p287, lexicon=PATH"
