"""Tables with a row for each utterance, in the same memory however many there are."""

from .condition import Condition
from .database import connection
from .disk_dict import DiskDict
from .key_set import KeySet, lacks
from .table import Table, quoted
