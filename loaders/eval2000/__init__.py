"""eval2000 (Hub5'00)."""

USAGE = "tags=false"
