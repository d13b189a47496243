"""Corpora that come in many languages. All that are found are converted together, unless `language` names some."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any

import pyarrow as pa

from ...errors import DataError, UsageError
from ..corpus import Corpus
from ..inventory import Inventory
from ..options import Options, names
from ..source import Workspace
from ..splits import split_name
from ..utterance import DAMAGED, Finding, Note, Omission, Utterance

UNNAMED = "?"  # starts the role names of files that no folder above them accounts for


@dataclass(frozen=True)
class LanguageOptions(Options):
    language: Annotated[tuple[str, ...], names, "one or more languages, between commas"] = ()


class MultilingualCorpus(Corpus[LanguageOptions]):
    options_type = LanguageOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        codes = self.language_codes()
        if codes and (unknown := [each for each in self.options.language if _fold(each) not in codes]):
            choices = ", ".join(dict.fromkeys(codes.values()))
            raise UsageError(f"{self.name} has no language {unknown[0]!r}. Choose from: {choices}.")

    def language_codes(self) -> Mapping[str, str]:
        """By each of its spellings, in lower case. Empty where the list is open."""
        return {}

    def extra_columns(self) -> dict[str, pa.DataType]:
        return {"language": pa.string(), "gender": pa.string()}

    @cached_property
    def languages(self) -> list[str]:
        """Those asked for."""
        return sorted({self.language_codes().get(each, each) for each in map(_fold, self.options.language)})

    def wants_language(self, code: str | None) -> bool:
        return not self.languages or _fold(code or UNNAMED) in self.languages

    def languages_to_download(self) -> list[str]:
        if not self.languages:
            example = next(iter(self.language_codes().values()))
            raise UsageError(f"Say which languages of {self.name} to download, as in --set language={example}.")
        return self.languages

    def tables(self, inventory: Inventory) -> list[str]:
        """The names of the texts. Beside named ones, unnamed ones are copies or belong to something else."""
        named = [name for name in inventory.texts if not name.startswith(UNNAMED)]
        for name in inventory.texts if named else ():
            if name.startswith(UNNAMED):
                topic = "tables passed over, since they are not in a folder that is named as published"
                inventory.findings.append(Note(topic, inventory.texts[name].path))
        return named or list(inventory.texts)

    def leftovers(self, inventory: Inventory) -> Iterator[Omission]:
        """Where a recording's name is `<language>/<split>/<id>`, and that of its text `<language>/<split>`."""
        codes = set(self.language_codes().values())
        for name in inventory.audio.unclaimed():
            language, split, its_id = name.split("/")
            is_copy = language == UNNAMED and any(f"{code}/{split}/{its_id}" in inventory.audio for code in codes)
            if self.wants(split) and not is_copy:
                yield self.untranscribed(inventory, inventory.audio[name], f"{language}/{split}", its_id, split)

    def utterances(self, workspace: Workspace) -> Iterator[Finding]:
        found, has_damage = set(), False
        for finding in super().utterances(workspace):
            if isinstance(finding, Utterance):
                found.add(finding.extras["language"])
            has_damage |= isinstance(finding, Omission) and finding.reason == DAMAGED
            yield finding
        missing = sorted(set(self.languages) - {_fold(each) for each in found if each})
        if missing and not has_damage:
            raise DataError(f"No utterances in the language {missing[0]} found in {self}: {self.sought()}")
        self.about = replace(self.about, language=found.pop() if len(found) == 1 else None)


def _fold(language: str) -> str:
    return split_name(language.lower())
