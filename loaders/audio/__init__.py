"""Decoding, cutting, resampling and encoding."""
