"""Utterances to shards, manifests and the Hub."""
