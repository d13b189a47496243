"""TED-LIUM 3: a SPHERE file and an STM file for each talk, in the `legacy` splits that results are published on."""

import re
from collections.abc import Iterator

import pyarrow as pa

from ..corpus import IGNORED, NO_WORDS, About, Excerpt, Inventory, LongFormCorpus, Role, TagOptions, read_stm

_FILE = re.compile(r"(?:^|/)(data|train|dev|test)/(?:sph|stm)/([^/]+)\.(sph|stm)$")
# Other splits of the same talks, and earlier releases, whose recordings of the same names are cut otherwise.
_NOT_OURS = re.compile(r"(speaker-adaptation|tedlium_release-?[12])/\w+/(sph|stm)/")
_SUFFIX = re.compile(r"(?<=\w) (?='\w)")
_TAG = re.compile(r"<\w+>|\{\w+\}")


class TedLium(LongFormCorpus[TagOptions]):
    name = "tedlium"
    options_type = TagOptions
    follows_links = False  # legacy/train has only links to data/
    about = About(
        title="TED-LIUM 3",
        description="TED talks in English, aligned with their captions.",
        language="en",
        license="cc-by-nc-nd-3.0",
        license_url="https://creativecommons.org/licenses/by-nc-nd/3.0/",
        restricted=True,
        credit="Talks and text: TED Conferences LLC. Prepared by Ubiqus and LIUM, University of Le Mans.",
        citation='Hernandez, Nguyen, Ghannay, Tomashenko and Estève, "TED-LIUM 3: twice as much data and corpus '
        'repartition for experiments on speaker adaptation", SPECOM 2018.',
        homepage="https://www.openslr.org/51/",
    )

    def known_splits(self) -> list[str]:
        return ["train", "dev", "test"]

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"recording_id": pa.string()} | super().extra_columns() | {"gender": pa.string()}

    def sought(self) -> str:
        return (
            "it should hold TEDLIUM_release-3.tgz, or its folders data/ and legacy/ with sph/ and stm/ in them; "
            f"--download cannot fetch it, since it may no longer be at {self.about.homepage}."
        )

    def role(self, path: str) -> Role | None:
        if not (match := _FILE.search(path := path.lower())) or _NOT_OURS.search(path):
            return None
        split = "train" if match[1] == "data" else match[1]
        if not self.wants(split):
            return None
        name = f"{split}/{match[2]}"
        return Role("audio", name, set_aside=True) if match[3] == "sph" else Role("text", name)

    def excerpts(self, inventory: Inventory) -> Iterator[Excerpt]:
        for name in inventory.texts:
            for line in read_stm(self, inventory, name, split := name.partition("/")[0]):
                utterance_id = f"{line.file}-{round(line.start * 100):07d}-{round(line.end * 100):07d}"
                joined = _SUFFIX.sub("", line.words.lower())  # the transcripts have `it 's`
                words = " ".join(_TAG.sub("", joined).split())
                texts = joined if self.options.tags else words, line.words
                place = f"{split}/{line.file.lower()}", line.start, line.end, None
                extras = {"recording_id": line.file, "gender": line.gender}
                left_out = IGNORED if line.is_ignored else None if words or split != "train" else NO_WORDS
                yield Excerpt(utterance_id, split, *place, *texts, line.speaker, extras, left_out)
