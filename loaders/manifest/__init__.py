"""Any manifest as a source."""

USAGE = "split, license, encoding, channel, audio_column, text_column, ... (DATA_DIR is the manifest)"
