"""The output formats, by the names that `--to` takes."""

SHARDS = "webdataset"
FORMATS: dict[str, str] = {}
