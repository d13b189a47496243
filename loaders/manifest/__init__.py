"""Any manifest as a source."""

USAGE = "split, license, encoding, channel, audio_column, text_column, ... (DATA_DIR is the manifest)"


def recognises(paths: list[str]) -> int:
    """Tables lie beside all kinds of data, so any other source that knows these files comes first."""
    endings = ("wav.scp", ".csv", ".tsv", ".json", ".jsonl", ".parquet")
    return any(path.lower().removesuffix(".gz").endswith(endings) for path in paths if ".tar" not in path)
