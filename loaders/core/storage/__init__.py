"""Local folders and buckets behind one interface, with one retry policy."""

from .base import Entry, Folder
from .download import Download, fetch, openslr
from .folder import PROTOCOLS, Location, cache_folder, open_folder, open_untrusted
from .local import DRAFT, OpenFile, remove_drafts
from .locks import lock
from .ranges import checked_reply
from .refetch import REFETCHES, Fetchable, fetches
from .retries import explain, http_status, longest_silence, redact, retry
