"""TED-LIUM 3."""

USAGE = "tags=false"
