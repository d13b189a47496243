"""A stream inside each training framework. A file imports its framework, so import it only where that is in use."""
