"""Local folders and buckets behind one interface, with one retry policy."""
