"""Decoding, cutting, resampling and encoding."""

from .codec import AudioFormat, Encoded, resample
from .rendering import Audio, Encoding, Segment, looks_ready, render, sample_hash
