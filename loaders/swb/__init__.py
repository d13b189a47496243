"""Switchboard-1 with the ISIP transcripts."""

USAGE = "splits=conversation|speaker|kaldi|charniak-johnson|none, tags=false, alignments=false"
