"""Fisher English."""

USAGE = "tags=false, unsure=false"
