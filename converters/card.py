"""The dataset card. Its YAML tells stock `datasets` the splits and the types, which it would otherwise guess."""

import html
import re
from copy import deepcopy
from typing import Any

import pyarrow as pa
import yaml

from ..loaders.about import About
from ..loaders.shards.index import INDEX, SKIPPED, Index
from ..loaders.shards.sample import audio_field

_DTYPES = {"double": "float64", "float": "float32", "halffloat": "float16"}


def card(index: Index, schema: pa.Schema) -> bytes:
    """`schema` has the types of `index.columns`."""
    about = index.about
    header = yaml.safe_dump(_metadata(index, schema), sort_keys=False, allow_unicode=True)
    splits = [
        f"| `{name}` | {split.utterances:,} | {split.seconds / 3600:,.2f} | {len(split.shards)} "
        f"| {', '.join(split.formats)} |"
        for name, split in index.splits.items()
    ]
    settings = ", ".join(f"{key}={value}" for key, value in index.settings.items() if value is not None)
    parts = [
        f"---\n{header}---",
        f"# {_text(about.title)}",
        _text(about.description),
        "\n".join(("| split | utterances | hours | shards | formats |", "|---|--:|--:|--:|---|", *splits)),
        f"Converted by speechshards with these settings: {_text(settings)}.",
        f"`{INDEX}` and each split's `index.parquet` give every utterance's place and checksum. "
        f"`{SKIPPED}` lists what was left out, and why.",
        "## Licence and credit",
        _licence(about),
        _text(about.credit),
        _text(about.citation),
        _text(about.homepage),
    ]
    return ("\n\n".join(filter(None, parts)) + "\n").encode()


def _metadata(index: Index, schema: pa.Schema) -> dict[str, Any]:
    about = index.about
    metadata: dict[str, Any] = {"pretty_name": about.title, "license": about.license or "unknown"}
    if about.license == "other" and about.license_url:
        metadata |= {"license_name": index.source, "license_link": about.license_url}
    if about.language:
        metadata["language"] = [about.language]
    metadata["tags"] = ["audio", "speechshards"]
    if splits := {name: split for name, split in index.splits.items() if split.shards}:
        rates = {rate for split in splits.values() for rate in split.sampling_rates}
        audio = {"audio": {"sampling_rate": rates.pop()}} if len(rates) == 1 else "audio"
        features = [  # YAML would write a shared value as an alias
            *({"name": name, "dtype": "string"} for name in ("__key__", "__url__")),
            *(
                {"name": audio_field(column, index.settings["audio"]), "dtype": deepcopy(audio)}
                for column in index.audio_columns
            ),
            {"name": "txt", "dtype": "string"},
            {"name": "json", **_feature(pa.struct(schema))},
        ]
        files = [{"split": name, "path": f"{split.folder}/audio_*.tar"} for name, split in splits.items()]
        sizes = [
            {"name": name, "num_bytes": sum(shard.size for shard in split.shards), "num_examples": split.utterances}
            for name, split in splits.items()
        ]
        metadata["configs"] = [{"config_name": "default", "data_files": files}]
        metadata["dataset_info"] = {"features": features, "splits": sizes}
    return metadata


def _feature(kind: pa.DataType) -> dict[str, Any]:
    if pa.types.is_struct(kind):
        return {"struct": [{"name": field.name, **_feature(field.type)} for field in kind]}
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        item = _feature(kind.value_type)
        return {"list": item.get("struct") or item.get("dtype") or item}
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return {"dtype": _DTYPES.get(str(kind), str(kind)) if is_plain else "string"}  # JSON holds the rest as text


def _licence(about: About) -> str:
    if about.restricted:
        return f"**Licensed audio: do not share it.** The terms are those of its publisher. {_text(about.license_url)}"
    if about.license:
        return f"Licence: {_text(about.license)}. {_text(about.license_url)}".strip()
    return "The licence is unknown. Do not share this dataset until you know that you may."


def _text(value: str) -> str:
    """Users' words must not become links, images or HTML."""
    return re.sub(r"([\\`*\[\]#|])", r"\\\1", html.escape(" ".join(value.split()), quote=False))
