"""The output folder: who may write it, what may go in it, and how it changes in one step."""
