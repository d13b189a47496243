"""The processes in which a transform runs: what they import, what they do, and how their tensors come back."""
