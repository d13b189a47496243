"""Other people's WebDataset tars as a source."""

from collections import Counter

USAGE = "split, license, text_column, audio_column, ... (DATA_DIR is a folder of tars, or a pattern)"


def recognises(paths: list[str]) -> int:
    """How many of these files are members of tars that share a key with a text."""
    members = [path.lower().rpartition(".") for path in paths if ".tar" in path or ".tgz" in path]
    sizes = Counter(key for key, _, _ in members)
    return sum(sizes[key] for key, _, extension in members if extension in ("txt", "json") and sizes[key] > 1)
