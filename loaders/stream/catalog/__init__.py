"""What a stream reads: the components of its mixture, their stored splits, and each utterance's length and address."""

from .addresses import Address, Window, locate
from .catalog import Catalog, ShardFile
from .columns import BatchColumns, choose_columns
from .components import Component, common_rate, open_components
from .entries import Datasets, Splits, read_entries
from .selection import Selection
from .splits import StoredSplit, resampled_length
