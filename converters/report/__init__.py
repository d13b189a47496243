"""What is in a dataset, for people to read."""
