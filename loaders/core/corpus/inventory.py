"""Finding a corpus's files at any depth, in folders and in archives, with one copy of each."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple, Protocol

from ..archives import TWO_NAMES, CompressedTarMember, File, FileDict, ZipMember, check_size, tars, zips
from ..errors import DamageError
from .archive_names import ARCHIVE
from .splits import split_name
from .utterance import Note, Omission, damage

MAX_NESTING = 6
_BATCH = 256
_ARCHIVE = re.compile(rf"{ARCHIVE}$", re.IGNORECASE)
_JUNK = re.compile(r"/(\._[^/]*|audio_\d+\.tar)$")


class Role(NamedTuple):
    """What a file is to its corpus. Files with one name are copies of each other."""

    kind: Literal["audio", "text"]
    name: str  # for audio that is one whole utterance, its id follows the last slash
    rank: int = 0  # the copy with the lowest is used
    raw_rate: int | None = None  # as in `Clip`
    set_aside: bool = False  # for audio that only texts further on in a compressed tar may show to be wanted


class FileRules(Protocol):
    follows_links: bool

    def role(self, path: str) -> Role | None: ...

    def needs_archive(self, stem: str) -> bool: ...

    def spare_endings(self, texts: Container[str]) -> tuple[str, ...]: ...


def is_needed_archive(path: str, rules: FileRules) -> bool:
    return bool(_ARCHIVE.search(path)) and not _is_junk(path) and rules.needs_archive(archive_stem(path))


def is_needed(path: str, rules: FileRules) -> bool:
    return bool(role_of(path, rules)) or is_needed_archive(path, rules)


def archive_stem(path: str) -> str:
    """`dev-clean.tar.gz` and `DEV_CLEAN.zip` are both `dev_clean`."""
    return split_name(_ARCHIVE.sub("", path.rpartition("/")[2].lower()))


def role_of(path: str, rules: FileRules) -> Role | None:
    return None if _is_junk(path) else rules.role(path)


def preference(file: File, role: Role) -> tuple[int, int, bool, int, str]:
    """Lowest wins. A whole recording beats a half-unpacked one, and a text that users can edit beats a packed one."""
    return (
        role.rank,
        -file.size * (role.kind == "audio"),
        isinstance(file, CompressedTarMember),
        _packing(file),
        file.path,
    )


def _is_junk(path: str) -> bool:
    """macOS sidecars, and our own shards, whose members have the corpus's names but not its content."""
    path = path.lower()
    return "__macosx/" in path or (("/._" in path or path.endswith(".tar")) and bool(_JUNK.search(path)))


def _packing(file: File) -> int:
    return sum(bool(_ARCHIVE.search(part)) for part in file.path.split("/"))


def _is_cut_from(text: File, whole: File) -> bool:
    """An interrupted unpacking stops in the middle of a line, where no editor would."""
    if text.size >= whole.size:
        return False
    try:
        check_size(text.size)
        start = text.read()
        return not start.endswith(b"\n") and whole.read(0, text.size) == start
    except DamageError:  # reported when the text is used
        return False


class Inventory:
    def __init__(self, rules: FileRules) -> None:
        self.rules = rules
        self.audio = FileDict()
        self.texts = FileDict()
        self.archive_stems: set[str] = set()
        self.findings: list[Omission | Note] = []
        self.unreadable: dict[str, Omission] = {}  # texts, by name
        # These must be inflated before anything in them can be listed. Each has its depth.
        self.compressed_tars: dict[File, int] = {}
        self.deflated_archives: dict[File, int] = {}
        self._doubted = FileDict()

    def add(self, files: Iterable[File], depth: int = 0) -> None:
        """Take in the files of one folder tree or archive, and whatever can be listed inside them."""
        archives: list[File] = []
        recordings: list[tuple[File, Role]] = []
        passed_over, follows_needed, fault = None, True, None
        try:
            for file in files:
                if role := role_of(file.path, self.rules):
                    if passed_over:
                        self._doubt(passed_over)
                    if role.kind == "text":
                        self._keep(self.texts, [(file, role)])
                    else:
                        recordings.append((file, role))
                        if len(recordings) == _BATCH:
                            self._keep(self.audio, recordings)
                            recordings = []
                    passed_over, follows_needed = None, True
                    continue
                if is_needed_archive(file.path, self.rules):
                    archives.append(file)
                elif follows_needed:
                    self._doubt(file)
                passed_over, follows_needed = None if follows_needed else file, False
        except DamageError as error:
            fault = error  # what lies before it is still of use
        if recordings:
            self._keep(self.audio, recordings)
        self._open_all(archives, depth)
        if fault:
            raise fault

    def misnamed(self) -> Iterator[Omission]:
        """With its name corrupted in a zip's directory, a recording passes for a copy or a file that is not needed.

        Asking every such file would read the whole archive, so only those next to needed ones are asked.
        """
        for file in self._doubted.values():
            if isinstance(file, ZipMember) and (path := file.own_path()) and (role := role_of(path, self.rules)):
                listed = role_of(file.path, self.rules)
                if not listed or listed.name != role.name:
                    yield damage(path, TWO_NAMES)

    def _open_all(self, archives: list[File], depth: int) -> None:
        # Small ones first: they hold the transcripts, which can make other files unnecessary.
        for archive in sorted(self._join_slices(archives), key=lambda file: (file.size, file.path)):
            try:
                archive.refetching(partial(self._open, archive, depth + 1))
            except DamageError as error:
                self.findings.append(damage(archive.path, error))

    def _keep(self, files: FileDict, found: list[tuple[File, Role]]) -> None:
        for place in files.add_all([role.name for _, role in found], [file for file, _ in found]):
            self._choose(files, *found[place])

    def _choose(self, files: FileDict, file: File, role: Role) -> None:
        rival = files[role.name]
        if getattr(file, "parent", file) == getattr(rival, "parent", rival):
            self._doubt(file)
            self._doubt(rival)
        if rival_role := self.rules.role(rival.path):
            is_better = preference(file, role) <= preference(rival, rival_role)
            best, other = (file, rival) if is_better else (rival, file)
            files[role.name] = other if role.kind == "text" and _is_cut_from(best, other) else best
            if role.rank == rival_role.rank and file.size != rival.size:
                self.findings.append(Note("files that have another copy of a different size", files[role.name].path))

    def _doubt(self, file: File) -> None:
        if isinstance(file, ZipMember) and not _is_junk(file.path):
            self._doubted.add(str(file.place), file)

    def _join_slices(self, archives: list[File]) -> list[File]:
        whole = []
        sliced: dict[str, dict[int, File]] = defaultdict(dict)
        for archive in archives:
            if match := zips.SLICE.fullmatch(archive.path):
                sliced[match[1]][int(match[2])] = archive
            else:
                whole.append(archive)
        for path in sorted(sliced.keys() - {archive.path for archive in whole}):
            try:
                whole.append(zips.join(path, {offset: _in_place(part) for offset, part in sliced[path].items()}))
            except DamageError as error:
                self.findings.append(damage(path, error))
        return whole

    def _open(self, archive: File, depth: int) -> None:
        self.archive_stems.add(archive_stem(archive.path))
        if depth > MAX_NESTING:
            raise DamageError(f"archives are nested more than {MAX_NESTING} deep; unpack the outer ones")
        if isinstance(archive, ZipMember) and archive.method == zipfile.ZIP_DEFLATED:
            self.deflated_archives[archive] = depth
            return
        archive = _in_place(archive)
        if archive.name.lower().endswith(".zip"):
            self.add(zips.members(archive, self.rules.spare_endings(self.texts)), depth)
        elif tars.decompressor(archive):
            self.compressed_tars[archive] = depth
        else:
            members = tars.TarPass(archive, partial(is_needed, rules=self.rules))
            self.add((each for each in members if each.offset + each.size <= archive.size), depth)


def _in_place(file: File) -> File:
    if not isinstance(file, ZipMember):
        return file
    if file.method == zipfile.ZIP_DEFLATED:
        raise DamageError("its slices are compressed inside another zip; unpack that zip first")
    return file.packed()
