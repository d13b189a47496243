"""The bridge to Hugging Face `datasets`."""
