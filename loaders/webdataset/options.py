"""What `--set` can say about tars, and the fields that are taken where it says nothing."""

from dataclasses import dataclass

from ..core.corpus import TEXT_NAMES, columns_called
from ..core.corpus.columns import SPEAKER_NAMES, Fields, paths_called, value_at
from ..core.corpus.imported import ImportOptions
from ..core.errors import DataError
from ..core.format.foreign import Layout


@dataclass(frozen=True)
class TarOptions(ImportOptions):
    audio_column: str | None = None  # a member's field, such as `noisy.flac`
    clean_audio_column: str | None = None
    text_column: str | None = None  # `txt`, `json.text`, or `none` where there are no transcripts
    speaker_column: str | None = None
    id_column: str | None = None

    def audio_fields(self) -> tuple[str | None, str | None]:
        audio, clean = (name and name.lower().lstrip(".") for name in (self.audio_column, self.clean_audio_column))
        return audio, clean

    def layout(self, samples: list[Fields], where: str) -> Layout:
        """Going by the fields of these samples."""
        if not samples:
            return Layout(*self.audio_fields())
        fields = {name: None for sample in samples for name in sample}
        fields |= {name: value for sample in samples for name, value in sample.items() if value is not None}
        choices = ", ".join(fields) or "none"

        def stated(role: str, name: str | None) -> str | None:
            if not name or name.lower() == "none":
                return None
            path = name if name in fields else name.partition("json.")[2] or name
            if not any(_has(sample, path) for sample in samples):
                raise DataError(f"{where}: its samples have no {name} for {role}_column. They have: {choices}.")
            return path

        text = stated("text", self.text_column) if self.text_column else _usual_text(fields, where, choices)
        usual_speaker = next(iter(columns_called(SPEAKER_NAMES, list(fields))), None)
        speaker = stated("speaker", self.speaker_column or usual_speaker)
        return Layout(*self.audio_fields(), text, speaker, stated("id", self.id_column))


def _usual_text(fields: Fields, where: str, choices: str) -> str:
    """A list may be captions, as LAION's is, so it does not pass over a transcript that lies deeper."""
    if "txt" in fields:
        return "txt"
    paths = list(paths_called(TEXT_NAMES, fields))
    outer = [path for path in paths if path in fields]
    rivals = outer if outer and not isinstance(fields[outer[0]], list) else paths
    if len(rivals) > 1:
        names = " and ".join(f"json.{path}" for path in rivals)
        raise DataError(f"{where}: {names} could each hold the text. Choose with --set text_column=NAME.")
    if not rivals:
        raise DataError(
            f"{where}: none of its samples' fields ({choices}) is known to hold the text. Add --set "
            "text_column=json.NAME, or text_column=none if there are no transcripts. If those are in a manifest, "
            "as NeMo's are, give that to `speechshards convert manifest`."
        )
    return rivals[0]


def _has(fields: Fields, path: str) -> bool:
    try:
        value_at(fields, path)
    except KeyError:
        return False
    return True
