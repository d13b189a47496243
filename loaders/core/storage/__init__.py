"""Local folders and buckets behind one interface, with one retry policy."""

from .base import Entry, Folder
from .download import Download, fetch, openslr
from .faults import explain, explained, http_status, redact
from .folder import Location, cache_folder, open_folder, open_untrusted
from .local import DRAFT, LocalFolder, OpenFile, remove_drafts
from .locks import lock
from .overflow import OverflowFolder
from .ranges import checked_reply
from .retries import Fetchable, fetches, longest_silence, retry
from .streams import Cursor, temporary_file
