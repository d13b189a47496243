"""What every source stands on. Imports run only towards the lower layers, which `pyproject.toml` lists."""
