"""Any manifest as a source."""
