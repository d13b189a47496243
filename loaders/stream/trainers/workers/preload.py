"""What the fork server imports, once for all workers. Nothing else imports this file."""

import gc
import os
from importlib import import_module

os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # a process that forks must have only one thread
import_module(".worker", __package__)
import_module("numpy.random")
gc.freeze()  # or each worker's collector would write to the pages that they all share
