"""Other people's WebDataset tars: their samples, and how a sample becomes a row."""

from .layout import Layout, audio_fields, fields_of
from .samples import Member, Read, TarSample, tar_samples
