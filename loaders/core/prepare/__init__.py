"""Turning a source's utterances into rows with encoded audio, as resumable tasks."""

from .account import Account
from .admission import Outcome, admit
from .draining import SpoolTask, drain
from .jobs import Job, jobs_for, render_jobs, warm_up, with_data
from .preparation import Prepared, prepare
from .rows import PreparedSplit
from .scanner import Scanner
from .selection import select
from .spool import SPOOL_FILE_SIZE, Spool, TrimmedError, shuffle_key, spooled, spooled_columns
