"""The index, card and omissions that describe a repository, and nothing of the folder that it came from."""

from dataclasses import replace

from huggingface_hub import RepoCard

from ...loaders.core.corpus import Omission
from ...loaders.core.format import CARD, INDEX, SKIPPED, Sidecar, Split, encode_skipped, read_skipped, still_true
from ..card import card
from ..formats import SHARDS
from .outgoing import Outgoing
from .revision import Revision

# Without a card that names its files, `datasets` would load whichever shards have arrived.
UNFINISHED_CARD = b"""---
configs:
- config_name: default
  data_files:
  - split: train
    path: the-push-is-unfinished.tar
---

This dataset is unfinished. Run the `speechshards push` command again to finish it.
"""


def describe(outgoing: Outgoing, head: Revision, splits: dict[str, Split]) -> dict[str, bytes]:
    """The files to write so that the repository holds `splits` too. Empty if it says so already."""
    bare = {"formats": [SHARDS], "loose_audio": None, "loose_format": None, "in_place": False}
    splits = {name: replace(split, **bare) for name, split in (head.splits | splits).items()}  # type: ignore[arg-type]
    index = replace(outgoing.index, splits=splits, merges={}, sidecars=[])
    files = {CARD: card(index, outgoing.schema), SKIPPED: encode_skipped(_omissions(outgoing, head))}
    index = replace(index, sidecars=[Sidecar.of(name, data) for name, data in files.items()])
    if index == head.index and files.keys() <= head.sizes.keys():
        return {}
    return files | {INDEX: index.encode()}


def keep_edits(new_card: bytes, head: Revision) -> bytes:
    """Of a card that was edited on the Hub, only what `datasets` reads is replaced."""
    if not head.index or CARD not in head.sizes:
        return new_card
    if Sidecar.of(CARD, there := head.files.read(CARD)) in head.index.sidecars:
        return new_card
    edited, generated = (RepoCard(text.decode(errors="replace")) for text in (there, new_card))
    for key in ("configs", "dataset_info"):
        edited.data[key] = generated.data[key]
    return str(edited).encode()


def _omissions(outgoing: Outgoing, head: Revision) -> list[Omission]:
    """Each split's lines go with it. Lines that belong to no stored split are kept from both sides."""
    staying = head.splits.keys() - outgoing.splits
    absent = staying | (outgoing.index.splits.keys() - outgoing.splits)
    new = [each for each in outgoing.omissions if each.split not in absent and not each.format]
    old = read_skipped(head.files) if staying and SKIPPED in head.sizes else []
    return sorted(new + still_true(old, new, outgoing.splits), key=repr)
