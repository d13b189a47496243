"""The words and figures that the terminal and the page have in common. `facts` is `Report.to_dict()`."""

import json
from typing import Any

from rich.filesize import decimal

from ...loaders.core.format import remarks_in_words
from .profile import QUANTILES

type Facts = dict[str, Any]

NOTHING_FOUND = "Nothing unexpected was found."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def length_of_time(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.1f} min" if hours >= 1 / 60 else f"{hours * 3600:.1f} s"


def totals(facts: Facts) -> str:
    splits = facts["splits"].values()
    rates = sorted({rate for split in splits for rate in split["sampling_rates"]})
    return (
        f"{counted(sum(split['utterances'] for split in splits), 'utterance')}, "
        f"{length_of_time(sum(split['hours'] for split in splits))}, {counted(len(splits), 'split')}, "
        f"{' and '.join(f'{rate / 1000:g}' for rate in rates)} kHz"
    )


def split_table(facts: Facts) -> list[list[str]]:
    """The first row is the header, and the last columns are the quantiles."""
    rows = [["split", "utterances", "hours", "speakers", "shards", "size", *QUANTILES]]
    decimals = 3 if any(split["hours"] < 0.1 for split in facts["splits"].values()) else 2
    for name, split in facts["splits"].items():
        hours = f"{split['hours']:,.{decimals}f}"
        counts = (f"{split[key]:,}" if split[key] else "-" for key in ("speakers", "shards"))
        size = decimal(split["bytes"]) if split["bytes"] else "-"
        durations = (f"{seconds:.2f}" for seconds in split["duration"].values())
        rows.append([name, f"{split['utterances']:,}", hours, *counts, size, *durations])
    return rows


def omission(entry: Facts) -> tuple[str, str]:
    """What was left out and why, then examples."""
    where = f", from {entry['format']} only" if entry["format"] else ""
    splits = ", ".join(f"{name} {count:,}" for name, count in entry["splits"].items())
    examples = ", ".join(entry["examples"]) + ", ..." * (0 < len(entry["examples"]) < entry["count"])
    return f"{entry['count']:,}{where}: {entry['reason']}" + (f" ({splits})" if splits else ""), examples


def selection(facts: Facts) -> list[str]:
    """What a condition keeps and drops, a line for each split."""

    def told(side: Facts) -> str:
        return f"{length_of_time(side['hours'])} ({counted(side['utterances'], 'utterance')})"

    splits = facts["where"]["splits"] if facts["where"] else {}
    return [f"{name}: keeps {told(split['kept'])}, drops {told(split['dropped'])}" for name, split in splits.items()]


def whereabouts(example: Facts) -> str:
    return f"in {example['split']}" + (f": {example['detail']}" if example["detail"] else "")


def particulars(facts: Facts) -> dict[str, str]:
    about = facts["about"]
    licence = [
        about["license"] or "unknown",
        about["license_url"],
        "the audio must not be shared" * about["restricted"],
    ]
    formats = sorted({name for split in facts["splits"].values() for name in split["formats"]})
    entries = {
        "Licence": ", ".join(filter(None, licence)),
        "Credit": about["credit"],
        "Source": facts["source"],
        "Settings": _settings(facts["settings"]),
        "Audio": remarks_in_words(split["remarks"] for split in facts["splits"].values()),
        "Formats": ", ".join(formats),
        "Merges": ", ".join(f"{name}={'+'.join(parts)}" for name, parts in facts["merges"].items()),
        "Columns": ", ".join(facts["columns"]),
    }
    return {name: value for name, value in entries.items() if value}


def _settings(settings: Facts) -> str:
    def show(value: Any) -> str:
        if isinstance(value, dict):
            return f"({_settings(value)})"
        if isinstance(value, list):
            return ",".join(map(show, value))
        return value if isinstance(value, str) else json.dumps(value)

    settings = {key: "native" if (key, value) == ("sampling_rate", None) else value for key, value in settings.items()}
    return " ".join(f"{key}={show(value)}" for key, value in settings.items() if value is not None)
