"""The dataset card. Its YAML tells stock `datasets` the splits and the types, which it would otherwise guess."""

import html
import re
from copy import deepcopy
from typing import Any

import pyarrow as pa
import yaml

from ..loaders.core.corpus import About
from ..loaders.core.digest import digest
from ..loaders.core.format import INDEX, SKIPPED, Index, audio_field

_DTYPES = {"double": "float64", "float": "float32", "halffloat": "float16"}
# Those on the Hub's list that data is released under.
_HUB_LICENCES = re.compile(
    r"other|unknown|cc|cc0-1\.0|cc-by-(2\.[05]|[34]\.0)|cc-by-(sa|nc-nd)-[34]\.0|cc-by-nc(-sa)?-[234]\.0|cc-by-nd-4\.0"
    r"|cdla-(sharing-1|permissive-[12])\.0|c-uda|etalab-2\.0|odbl|odc-by|pddl|openrail|unlicense|gfdl|lgpl-lr"
    r"|apache-2\.0|mit|bsd(-[23]-clause)?|afl-3\.0|artistic-2\.0|eupl-1\.1|mpl-2\.0|agpl-3\.0|gpl(-[23]\.0)?"
)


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
        f"`{INDEX}` and each split's `index*.parquet` give every utterance's place and checksum. "
        f"`{SKIPPED}` lists what was left out, and why.",
        "## Licence and credit",
        _licence(about),
        _text(about.credit),
        _text(about.citation),
        _text(about.homepage),
    ]
    return ("\n\n".join(filter(None, parts)) + "\n").encode()


def default_config(index: Index, data_files: list[dict[str, Any]]) -> dict[str, Any]:
    """`datasets` names a local folder's cache after its card alone, so the card must change with the data."""
    version = digest([table.checksum for split in index.splits.values() for table in split.tables], index.settings)[:16]
    return {"config_name": "default", "description": f"Content {version}", "data_files": data_files}


def _metadata(index: Index, schema: pa.Schema) -> dict[str, Any]:
    metadata = {"pretty_name": index.about.title, **_licence_fields(index), **_language_fields(index.about.language)}
    metadata["tags"] = ["audio", "speechshards"]
    if splits := {name: split for name, split in index.splits.items() if split.shards and split.tars is None}:
        form = {"sampling_rate": index.sampling_rate, "num_channels": index.channels}
        audio = {"audio": form} if (form := {key: value for key, value in form.items() if value}) else "audio"
        codecs = sorted({split.codec for split in splits.values()})
        features = [  # YAML would write a shared value as an alias
            *({"name": name, "dtype": "string"} for name in ("__key__", "__url__")),
            *(
                {"name": audio_field(column, codec), "dtype": deepcopy(audio)}
                for column in index.audio_columns
                for codec in codecs
            ),
            {"name": "txt", "dtype": "string"},
            {"name": "json", **_feature(pa.struct(field for field in schema if field.name not in index.annotations))},
        ]
        files = [{"split": name, "path": f"{split.folder}/audio_*.tar"} for name, split in splits.items()]
        sizes = [
            {"name": name, "num_bytes": sum(shard.size for shard in split.shards), "num_examples": split.utterances}
            for name, split in splits.items()
        ]
        metadata["configs"] = [default_config(index, files)]
        metadata["dataset_info"] = {"features": features, "splits": sizes}
    return metadata


def _licence_fields(index: Index) -> dict[str, Any]:
    """The Hub takes only the licences on its list. Any other must be named beside `other`."""
    stated, link = (index.about.license or "unknown").lower(), index.about.license_url
    fields = {"license": stated}
    if not _HUB_LICENCES.fullmatch(stated):
        fields = {"license": "other", "license_name": _slug(stated)}
    if fields["license"] == "other" and re.fullmatch(r"https?://\S+", link):
        fields |= {"license_name": fields.get("license_name", _slug(index.source)), "license_link": link}
    return fields


def _slug(name: str) -> str:
    return "-".join(re.findall(r"[a-z0-9.]+", name.lower())) or "other"


def _language_fields(language: str | None) -> dict[str, Any]:
    """The Hub wants an ISO 639 code, and has another field for a tag such as `en-US`."""
    if not (tag := re.fullmatch(r"([a-z]{2,3})([-_][\w-]+)?", language or "", re.IGNORECASE | re.ASCII)):
        return {"language_details": language} if language else {}
    code = tag[1].lower()
    return {"language": [code]} | ({"language_bcp47": [code + tag[2].replace("_", "-")]} if tag[2] else {})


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
