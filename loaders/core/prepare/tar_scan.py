"""The pass over a compressed tar that lists it, and encodes on the way whatever is known to be wanted."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import compress

from ..archives import CorruptStreamError, File, TarPass
from ..audio import Segment
from ..corpus import FileRules, Inventory, Role, SegmentFinder, check_text_size, is_needed, is_needed_archive, role_of
from ..errors import DamageError
from ..storage import Folder, fetches
from ..tables import lacks
from .encoding import TarProgress, encode
from .jobs import Job
from .listing import Listing
from .spool import Spool, clip_key

_HELD_TEXT_SIZE = 32 << 20  # a larger one is set aside


class TarScan:
    """A worker makes the pass, and leaves a listing in `scratch` of what the corpus needs."""

    def __init__(self, tar: File, rules: FileRules, scratch: Folder) -> None:
        self.tar, self.progress, self.listing = tar, TarProgress(tar, scratch), Listing(tar, rules, scratch)
        self._rules = rules
        self._damage: DamageError | None = None

    def list_texts(self) -> bool:
        """True for a tar that holds no audio, or that an earlier run has been through: those are now listed."""
        if not self.listing.is_whole():
            for _ in fetches(self.tar):
                if any(role.kind == "audio" for _, role, _ in self._members()):
                    return False
                if not self._damage:
                    break
        return True

    def list_and_encode(
        self,
        spool: Spool | None,
        threads: int | None,
        segments: Mapping[str, list[Segment]] | None,
        find_segments: SegmentFinder,
        rivals: dict[str, tuple[int, int]],
    ) -> None:
        """Encode `segments` (None: whole files) on the way, except where `rivals` has as good a (rank, -size)."""

        def is_best(file: File, role: Role) -> bool:
            return role.name not in rivals or (role.rank, -file.size) < rivals[role.name]

        def jobs(spool: Spool) -> Iterator[Job]:
            done, texts, nearby = spool.keys(), list[File](), segments or {}

            def wanted(role: Role) -> list[Segment]:
                nonlocal nearby
                if segments is None:
                    return [Segment(role.name.rpartition("/")[2], raw_rate=role.raw_rate)]
                if texts:  # they may say what to take from the recordings that follow them
                    (inventory := Inventory(self._rules)).add(texts)
                    texts.clear()
                    nearby = find_segments(inventory) or nearby
                return segments.get(role.name) or nearby.get(role.name, [])

            def sets_aside(file: File, role: Role) -> bool:
                return role.set_aside and is_best(file, role) and not wanted(role)

            for file, role, content in self._members(sets_aside):
                if role.kind == "text":
                    texts += [content] if segments is not None else []
                elif is_best(file, role):
                    clips = wanted(role)
                    if missing := list(compress(clips, lacks(done, [clip_key(file, each) for each in clips]))):
                        yield Job(file, missing, content)

        for _ in fetches(self.tar):
            if not spool:
                deque(self._members(), maxlen=0)
            elif (written := encode(jobs(spool), spool, threads)) and isinstance(self._damage, CorruptStreamError):
                spool.forget(written)
            if not self._damage:
                return

    def _members(self, sets_aside: Callable[[File, Role], bool] | None = None) -> Iterator[tuple[File, Role, File]]:
        """The pass itself, with what is not written out. The listing appears once it has come to its end."""
        needs = partial(is_needed, rules=self._rules) if self._rules.follows_links else None
        reader, self._damage = TarPass(self.tar, needs), None
        with self.listing.create() as listing:
            try:
                for member in reader:
                    if not (role := role_of(member.path, self._rules)):
                        if is_needed_archive(member.path, self._rules):
                            listing.add_archive(member, reader)
                    elif role.kind == "text" and member.size > _HELD_TEXT_SIZE:
                        check_text_size(member.size, member.name)
                        listing.set_aside(member, reader)
                    elif sets_aside and sets_aside(member, role):
                        listing.set_aside(member, reader)
                    else:
                        content = reader.read(member)
                        yield member, role, content
                        listing.add(member, content.read() if role.kind == "text" else None)
                    self.progress.report(reader.fraction_done)
            except DamageError as error:
                self._damage = error
            listing.end(self._damage)
