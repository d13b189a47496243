"""Common Voice: a locale's folder holds `clips/`, and a table for each split. Only the tables tell the clips apart."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ..corpus import (
    NO_AUDIO,
    NO_WORDS,
    UNNAMED,
    About,
    Clip,
    DataError,
    Finding,
    Inventory,
    MultilingualCorpus,
    Note,
    Omission,
    Role,
    Segment,
    Utterance,
    split_name,
)

SPLITS = ("train", "dev", "test", "validated", "other", "invalidated")
_ARCHIVE = re.compile(r"cv_corpus_.*_\d{4}_\d\d_\d\d_([a-z]{2,3}(?:_[a-z]+)?)")
_RELEASE = re.compile(r"(?s).*(?:^|/)(cv-corpus-[^/]+)/([a-z]{2,3}(?:-[a-z]+)?)(?:/clips)?")
_CLIP = re.compile(r"(?i)common_voice_([a-z-]+)_\d+")
_COLUMNS = {
    "client_id": r"\w+",
    "path": r"[\w-]+(?i:\.mp3)?",
    "sentence": ".*",
    "up_votes": r"\d{1,9}",
    "down_votes": r"\d{1,9}",
}
_LABELS = ("age", "accents", "variant", "segment", "sentence_id", "sentence_domain")
_GENDERS = {"female": "f", "female_feminine": "f", "male": "m", "male_masculine": "m"}
_ESCAPED_QUOTE = re.compile(r'\\+"|"{2,}')


class CommonVoice(MultilingualCorpus):
    name = "commonvoice"
    optional_splits = SPLITS[3:]
    about = About(
        title="Common Voice",
        description="Sentences in many languages, read and checked by volunteers.",
        license="cc0-1.0",
        license_url="https://creativecommons.org/publicdomain/zero/1.0/",
        restricted=True,
        credit="Mozilla and its contributors. Who downloads it agrees not to share it, nor to identify its speakers.",
        citation='Ardila et al., "Common Voice: a massively-multilingual speech corpus", LREC 2020.',
        homepage="https://commonvoice.mozilla.org/",
    )

    def known_splits(self) -> tuple[str, ...]:
        return SPLITS

    def extra_columns(self) -> dict[str, pa.DataType]:
        votes = dict.fromkeys(("up_votes", "down_votes"), pa.int64())
        return super().extra_columns() | dict.fromkeys(_LABELS, pa.string()) | votes

    def sought(self) -> str:
        return (
            "it should hold an archive such as cv-corpus-25.0-<date>-ko.tar.gz, or clips/ with tables such as "
            "train.tsv (a delta has only validated, other and invalidated, which --split must name); they cannot be "
            f"downloaded without agreeing to the terms at {self.about.homepage}."
        )

    def needs_archive(self, stem: str) -> bool:
        return not (match := _ARCHIVE.fullmatch(stem)) or self.wants_language(match[1])

    def role(self, path: str) -> Role | None:
        folder, _, name = path.lower().rpartition("/")
        (stem, _, suffix), release = name.rpartition("."), _RELEASE.fullmatch(folder)
        if release and not self.wants_language(release[2]):
            return None
        if suffix == "mp3" and (folder.endswith("clips") or _CLIP.fullmatch(stem)):
            return Role("audio", stem, set_aside=self._wants_many())
        if suffix == "tsv" and stem in SPLITS and self.wants(stem):
            locale = split_name(folder.rpartition("/")[2].removesuffix(".tar.gz"))
            return Role("text", f"{release[1] if release else UNNAMED}/{locale}/{stem}")
        return None

    def segments(self, inventory: Inventory) -> dict[str, list[Segment]]:
        rows = () if self._wants_many() else self._rows(inventory)
        return {its_id.lower(): [Segment(its_id)] for its_id, _, _ in rows}

    def read(self, inventory: Inventory) -> Iterator[Finding]:
        self.require_transcripts(inventory)
        yield from self._check_tables(inventory)
        for utterance_id, split, row in self._rows(inventory):
            text = " ".join(_ESCAPED_QUOTE.sub('"', row["sentence"]).split())
            if not (audio := inventory.audio.claim(utterance_id.lower())):
                yield Omission(utterance_id, split, NO_AUDIO)
            elif not audio.size or not text:
                yield Omission(utterance_id, split, NO_WORDS if audio.size else "empty clip")
            else:
                yield Utterance(utterance_id, split, Clip(audio), text, row["sentence"], row["client_id"], _extras(row))
        if unlisted := sum(1 for _ in inventory.audio.unclaimed()):
            yield Note("clips that the tables of these splits do not list", f"{unlisted:,} of {len(inventory.audio):,}")

    def _wants_many(self) -> bool:
        """Then one pass is worth setting all clips aside for, until the tables come."""
        return any(map(self.wants, ("train", "validated", "other")))

    def _rows(self, inventory: Inventory) -> Iterator[tuple[str, str, dict[str, str]]]:
        for name in self.tables(inventory):
            for row in self.rows(inventory, name, "\t", _COLUMNS, split := name.rpartition("/")[2], header=True):
                utterance_id = row["path"].partition(".")[0]
                if not row.get("locale"):  # before release 5
                    row["locale"] = match[1] if (match := _CLIP.fullmatch(utterance_id)) else ""
                if self.wants_language(row["locale"]):
                    yield utterance_id, split, row

    def _check_tables(self, inventory: Inventory) -> Iterator[Note]:
        releases: dict[str, str] = {}
        for name in (tables := self.tables(inventory)):
            release, locale, _ = name.split("/")
            if releases.setdefault(locale, release) != release:
                raise DataError(
                    f"{self}: has {locale} from both {releases[locale]} and {release}. Each release draws its splits "
                    "anew, so one's test clips can be the other's training clips. Give the folder or archive of one."
                )
        for locale, release in releases.items():
            for split in filter(self.wants, SPLITS):
                if f"{release}/{locale}/{split}" not in tables:
                    yield Note("tables that are not in this copy", f"{locale}/{split}.tsv")


def _extras(row: dict[str, str]) -> dict[str, Any]:
    gender, row = row.get("gender", ""), {"accents": row.get("accent", "")} | row
    labels = {"language": row["locale"], "gender": _GENDERS.get(gender, gender)}
    labels |= {key: row.get(key, "") for key in _LABELS}
    votes = {key: int(row[key]) for key in ("up_votes", "down_votes")}
    return {key: value or None for key, value in labels.items()} | votes
