"""Switchboard-1 with the ISIP transcripts."""
