"""Changing a dataset without encoding it again: annotating, appending and holding out."""
