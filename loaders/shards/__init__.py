"""The shard and index format, which the writer and every reader share."""
