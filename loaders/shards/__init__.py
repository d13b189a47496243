"""An earlier output folder as a source."""

USAGE = "(DATA_DIR is an earlier OUT)"
