"""Local folders and buckets behind one interface, with one retry policy."""

from .download import Download, fetch, openslr
from .folder import PROTOCOLS, REFETCHES, Entry, Folder, Location, open_folder
from .local import DRAFT, OpenFile, remove_drafts
from .locks import lock
from .ranges import checked_reply
from .retries import explain, http_status, longest_silence, redact, retry
