"""Turning a source's utterances into rows with encoded audio, as resumable tasks."""

from .account import Account
from .jobs import Job, by_archive, run_job
from .preparation import Prepared, prepare
from .scanner import Scanner
from .selection import objection, select
from .spool import REEL_SIZE, Rendered, ShortReelError, Spool, piece_column, piece_columns, shuffle_key
from .withdrawals import Withdrawal, drain
