"""Pushing shards to the Hugging Face Hub."""
