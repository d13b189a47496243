"""`index`: other people's tars as a dataset, where they lie."""
