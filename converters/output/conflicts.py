"""What must not be mixed in one output folder."""

import os
import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from ...loaders.core.audio import KEEP
from ...loaders.core.corpus import LICENSE_SIDECAR, Source
from ...loaders.core.differences import differences
from ...loaders.core.errors import DamageError, DataError, MissingFileError
from ...loaders.core.format import CARD, SKIPPED, Index, as_stored
from ...loaders.core.storage import Folder
from ..content import Content
from ..formats import FORMATS, SHARDS
from ..placement import Placements
from ..request import AUDIO_SETTINGS, Request
from .folder import Output
from .obstacles import refuse_obstacles


def refuse_overlap(source: Source[Any], out: Folder) -> None:
    if (root := source.loose_root()) is not None and _real(out).startswith(_real(root)):
        raise DataError(f"{out}: is the input or lies inside it, and that is never written to. Choose another OUT.")
    refuse_input_inside([*source.input_folders(), *filter(None, [root])], out)


def refuse_input_inside(inputs: Iterable[Folder], out: Folder) -> None:
    prefix = _real(out)
    if held := next((folder for folder in inputs if _real(folder).startswith(prefix)), None):
        raise DataError(f"{out}: holds input, in {held}, and that is never written to. Choose another OUT.")


def _real(folder: Folder) -> str:
    return f"{os.path.realpath(folder.url) if folder.is_local else folder.url}/"


def refuse_settings(output: Output, source: Source[Any], request: Request) -> None:
    """What can be refused before any work is done."""
    if output.index and request.append:
        _refuse_append(output.index, output.folder, source, request)
    elif output.index and (difference := _difference(output.index, source, request)):
        if not request.overwrite:
            raise DataError(
                f"{output.folder}: holds a conversion with other settings ({difference}). "
                "Choose another OUT, or replace it with --overwrite."
            )
        if source.requested:
            coming = {*source.requested, *request.holdouts}
            _refuse_mixture(output, [name for name in output.index.splits if name not in coming], difference)


def _refuse_append(old: Index, folder: Folder, source: Source[Any], request: Request) -> None:
    """Another source may add to it, as long as the audio is stored alike."""
    if any(split.tars is not None for split in old.splits.values()):
        raise DataError(f"{folder}: is an index of other tars, so nothing can be appended. Mix the two in a stream.")
    there, here = old.settings, request.settings(source)
    keys = {*AUDIO_SETTINGS, "sampling_rate", "holdout", "by"}
    if old.source == source.name:
        keys |= (there.keys() & here.keys()) - {"limit", "where", "shard_size", "seed", "made_from"}
    if here["audio"] == KEEP:  # each file has its own
        keys.remove("sampling_rate")
    there, here = ({key: settings.get(key) for key in sorted(keys)} for settings in (there, here))
    if found := differences(
        there | {"audio columns": old.audio_columns}, here | {"audio columns": source.audio_columns()}
    ):
        raise DataError(f"{folder}: holds a conversion with other settings ({found}). Append with the same ones.")


def refuse_strangers(output: Output, source: Source[Any], request: Request, placements: Placements) -> None:
    """Files where ours will go, as far as can be told before any work is done. The commit looks again."""
    if not (old := output.index):
        return
    names, patterns = [CARD, SKIPPED], []
    for name in source.expected_splits():
        placement, was = placements.of(name), old.splits.get(name)
        names += [f"{name}/index.parquet", *_manifest_names(placement.formats, source.name, name)]
        if SHARDS in placement.formats:
            patterns.append(rf"{name}/audio_\d+\.tar")
        loose = placement.loose_audio, placement.loose_format
        if placement.loose_audio and not (was and (was.loose_audio, was.loose_format) == loose):
            names.append(f"{placement.loose_audio}/")
            patterns.append(rf"{re.escape(placement.loose_audio)}/[^/]+\.{placement.loose_format}")
    for merge in request.merges:
        names += _manifest_names(request.formats, source.name, merge)
    refuse_obstacles(output.folder, names, set(old.file_names()), patterns)


def splits_that_stay(
    output: Output, source: Source[Any], request: Request, schema: pa.Schema, contents: dict[str, Content]
) -> list[str]:
    """The splits in the folder that this conversion leaves as they are."""
    if not (index := output.index):
        return []
    for name, content in contents.items():
        if not request.overwrite and name in index.splits and index.splits[name].content != content.digest:
            raise DataError(
                f"{output.folder}: holds a split {name} made from other input than {source} now gives. "
                "Choose another OUT, or replace it with --overwrite."
            )
    curated = [
        name for name in contents if not request.overwrite and name in index.splits and index.splits[name].curated
    ]
    if lacking := [name for name in curated if not request.formats <= set(index.splits[name].formats)]:
        raise DataError(
            f"{output.folder}: its split {lacking[0]} was annotated or appended to, and converting it anew would lose "
            "that. For another format, use `convert shards` from this folder to a new one."
        )
    staying = [name for name in index.splits if name not in contents or name in curated]
    known = source.known_splits()
    if request.overwrite and not source.requested and known and index.source == source.name:
        staying = [name for name in staying if name in known]  # another split scheme replaces the old one whole
    difference = _difference(output.index, source, request)
    for name in () if difference else staying:
        try:
            there = pa.schema(each for each in index.schema(output.folder, name) if each.name not in index.annotations)
        except DamageError, MissingFileError:  # it is compared when its own turn to be mended comes
            continue
        if not there.equals(here := as_stored(schema)) or index.audio_columns != source.audio_columns():
            there, here = _columns(there, index.audio_columns), _columns(here, source.audio_columns())
            difference = f"columns: {there} there, {here} here"
        break
    _refuse_mixture(output, staying, difference)
    return staying


def _columns(schema: pa.Schema, audio_columns: list[str]) -> str:
    return ", ".join((*audio_columns, *(f"{field.name} ({field.type})" for field in schema)))


def _refuse_mixture(output: Output, staying: list[str], difference: str) -> None:
    if staying and difference:
        raise DataError(
            f"{output.folder}: {', '.join(staying)} would stay, with other settings ({difference}). "
            "Overwrite all of its splits, or choose another OUT."
        )


def _difference(old: Index, source: Source[Any], request: Request) -> str:
    there, here = (
        settings | {"license": about.license, "restricted": about.restricted, "credit": about.credit}
        for settings, about in ((old.settings, old.about), (request.settings(source), source.about))
    )
    return differences({"source": old.source}, {"source": source.name}) or differences(there, here)


def _manifest_names(formats: Iterable[str], source: str, split: str) -> list[str]:
    names = FORMATS.keys() & formats
    return [f"{name}/{file}" for name in names for file in (*FORMATS[name].file_names(source, split), LICENSE_SIDECAR)]
