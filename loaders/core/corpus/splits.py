"""The names of splits."""


def split_name(name: str) -> str:
    """`train-clean-100` and `train.clean.100` both mean `train_clean_100`."""
    return str(name).replace("-", "_").replace(".", "_")
