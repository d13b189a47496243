"""The table that `annotate` is given."""

from .table import name_of, read_annotations
