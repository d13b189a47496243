"""A user's copy of a miniature corpus, to rearrange or break, and then convert."""

import io
import itertools
import json
import zipfile
from functools import cache

import pytest

from speechshards.converters import convert
from speechshards.loaders import DamageError
from speechshards.loaders.core import sources
from speechshards.loaders.corpus import miniature, pack
from support.corpora import CORPORA, read_shards, tree

EVERY_CORPUS = sources.CORPORA
FURTHER_CORPORA = [name for name in EVERY_CORPUS if name not in CORPORA]
original = cache(miniature)


class Copy:
    """`archives` and `members` start as published. Only what is `put`, `packed` or `unpacked` reaches the disk."""

    def __init__(self, corpus, folder):
        self.corpus, self.data, self.truth = corpus, folder / "data", original(corpus).truth
        self.archives = {name: dict(members) for name, members in original(corpus).archives.items()}
        self._outs = (folder / f"out{number}" for number in itertools.count())

    @property
    def members(self):
        return {path: data for members in self.archives.values() for path, data in members.items()}

    def path(self, ending):
        (path,) = (path for path in self.members if path.endswith(ending))
        return path

    def change(self, ending, edit):
        """Replace the members whose paths end so with `edit(data)`. None removes them."""
        found = [(members, path) for members in self.archives.values() for path in members if path.endswith(ending)]
        assert found
        for members, path in found:
            members[path] = edit(members[path])
            if members[path] is None:
                del members[path]
        return self

    def edit(self, ending, old, new):
        """Replace the first `old` in the one text whose path ends so."""
        assert old.encode() in self.members[self.path(ending)]
        return self.change(ending, lambda data: data.replace(old.encode(), new.encode(), 1))

    def put(self, files):
        for name, data in files.items():
            (self.data / name).parent.mkdir(parents=True, exist_ok=True)
            (self.data / name).write_bytes(data)
        return self

    def zipped(self, rename=str):
        """The archives' bytes. `rename` may return None to leave one out."""
        return {new: pack(name, members) for name, members in self.archives.items() if (new := rename(name))}

    def packed(self, rename=str):
        return self.put(self.zipped(rename))

    def unpacked(self, rename=str):
        return self.put({new: data for path, data in self.members.items() if (new := rename(path))})

    def convert(self, **options):
        self.out = next(self._outs)
        self.result = convert(self.corpus, self.data, self.out, **{"workers": 1, "progress": False} | options)
        return self

    def refusal(self, error=DamageError, **options):
        with pytest.raises(error) as raised:
            self.convert(**options)
        assert not (self.out / "index.json").exists()
        return str(raised.value)

    @property
    def output(self):
        return tree(self.out)

    @property
    def rows(self):
        return {row["id"]: row | {"split": split} for split, rows in read_shards(self.out).items() for row in rows}

    @property
    def skipped(self):
        return [json.loads(line) for line in (self.out / "skipped.jsonl").read_bytes().splitlines()]

    @property
    def reasons(self):
        return {line["id"]: line["reason"] for line in self.skipped}

    @property
    def summary(self):
        return "\n".join(self.result.account.summary())


def zip_of(members, method=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for path, data in members.items():
            archive.writestr(path, data)
    return out.getvalue()


def slices(archives, size=50_000):
    """As AI Hub cuts them. With this size, text order differs from numeric order."""
    return {
        f"{name}.part{offset}": data[offset : offset + size]
        for name, data in archives.items()
        for offset in range(0, len(data), size)
    }


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :]


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """`published("mls")` is that miniature, converted with the defaults when first asked for. Do not change it."""

    @cache
    def converted(corpus):
        copy = Copy(corpus, tmp_path_factory.mktemp(corpus))
        original(corpus).write(copy.data)
        return copy.convert()

    return converted


@pytest.fixture
def copy_of(tmp_path):
    return lambda corpus: Copy(corpus, tmp_path / corpus)


@pytest.fixture
def librispeech(copy_of):
    return copy_of("librispeech")


@pytest.fixture
def swb(copy_of):
    return copy_of("swb")


@pytest.fixture
def kspon(copy_of):
    return copy_of("ksponspeech")


@pytest.fixture
def voicebank(copy_of):
    return copy_of("voicebank")
