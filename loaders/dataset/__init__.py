"""A `datasets` object as a source. Having no DATA_DIR, it is given as itself, and not by name."""
