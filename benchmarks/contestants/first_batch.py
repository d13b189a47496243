"""Starts rank 5 of 512, and prints a JSON line: `first_batch.py URL [CONDITION]`. Imports are not timed."""

import json
import re
import sys
import time
from itertools import islice
from pathlib import Path

import s3fs  # noqa: F401

from speechshards.loaders import ShardStream

LATER_BATCHES = 60  # into the second window, by when the rank has looked up the rest of its share

if __name__ == "__main__":
    url, options = sys.argv[1], {"where": sys.argv[2]} if sys.argv[2:] else {}
    start = time.perf_counter()
    with ShardStream(url, rank=5, world_size=512, **options) as stream:
        steps, loop = len(stream), iter(stream)
        next(loop)
        seconds = time.perf_counter() - start
        for _ in islice(loop, LATER_BATCHES):
            pass
    # `getrusage` would count the peak of the parent process too.
    memory = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    print(json.dumps({"utterances": stream.utterances, "steps": steps, "seconds": seconds, "memory": memory}))
