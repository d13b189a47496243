"""The shard and index format, which the writer and every reader share."""

from .columns import RowGroups, as_array, damaged_table
from .files import CARD, INDEX, REMEDY, SKIPPED, WORK, Sidecar
from .index import Append, Index, Shard, Split, is_index, remarks_in_words, shard_spans
from .origins import index_in, origins_around
from .read import ShardFolder, is_intact, refetched
from .sample import BLOCK, TRAILER, audio_field, audio_offsets, checksum, member, member_size, parse_sample, sample_key
from .skipped import damaged_skipped, encode_skipped, read_skipped, still_true
from .stored import StoredAudio, sample_columns, stored_audio
from .table import (
    CHECKSUM,
    FRAMES,
    GAIN,
    NUM_CHANNELS,
    OFFSET,
    RATE,
    SHARD,
    SIZE,
    as_stored,
    hash_column,
    offset_column,
    path_column,
    read_parts,
    size_column,
    write_table,
)
