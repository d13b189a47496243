"""The processes in which a transform runs: how they start, what they do, and how their tensors come back."""
