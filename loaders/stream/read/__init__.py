"""From a plan's rows to padded batches: fetching, caching and decoding, ahead of need."""

from .cache import Cache
from .collate import Batch, Collator
from .disk import Disk
from .reader import Reader
