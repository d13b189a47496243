"""The shard and index format, which the writer and every reader share."""

from .columns import RowGroups, as_array, damaged_table
from .index import (
    CARD,
    CHECKSUM,
    FRAMES,
    GAIN,
    INDEX,
    NUM_CHANNELS,
    OFFSET,
    RATE,
    REMEDY,
    SHARD,
    SIZE,
    SKIPPED,
    WORK,
    Index,
    Shard,
    Sidecar,
    Split,
    as_stored,
    hash_column,
    is_index,
    offset_column,
    path_column,
    remarks_in_words,
    shard_spans,
    size_column,
    write_table,
)
from .origins import index_in, origins_around
from .read import ShardFolder, is_intact, refetched
from .sample import BLOCK, TRAILER, audio_field, audio_offsets, checksum, member, member_size, parse_sample, sample_key
from .skipped import damaged_skipped, encode_skipped, read_skipped, still_true
from .stored import StoredAudio, sample_columns, stored_audio
