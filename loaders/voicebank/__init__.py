"""VoiceBank-DEMAND."""
