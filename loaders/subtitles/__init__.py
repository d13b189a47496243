"""Recordings with subtitles as a source."""

USAGE = "split, license, join, subtitles, encoding (DATA_DIR holds recordings beside their subtitles)"


def recognises(paths: list[str]) -> int:
    """How many of these files it would read. JSON in a tar is more likely a WebDataset's."""
    endings = (".srt", ".vtt", ".stm", ".json")
    texts = [path for path in map(str.lower, paths) if path.endswith(endings[:3] if ".tar" in path else endings)]
    stems = {path.rpartition(".")[0] for path in map(str.lower, paths) if not path.endswith(endings)}
    return 2 * sum(not path.endswith(".json") or path.removesuffix(".json") in stems for path in texts)
