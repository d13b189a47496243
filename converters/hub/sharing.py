"""What may be published."""

from ...loaders.core.errors import DataError
from ...loaders.core.format import Index
from ...loaders.core.sources import CORPORA, source_type
from ...loaders.core.storage import Folder

_PRIVATE_INSTEAD = "Push it to a private repository, without --public."


def refuse_to_publish(folder: Folder, index: Index) -> None:
    """Raises unless the audio is declared to be openly licensed."""
    about = index.about
    for declared in (about, source_type(index.source).about if index.source in CORPORA else about):
        if declared.restricted:
            raise DataError(
                f"{folder}: holds licensed audio ({declared.title}) that must not be public. {_PRIVATE_INSTEAD}"
            )
    if not about.license:
        raise DataError(
            f"{folder}: its licence is unknown. {_PRIVATE_INSTEAD} "
            "If it is open, record that when converting, as in `--set license=cc-by-4.0`."
        )
    if not about.is_open:
        raise DataError(f"{folder}: its licence, {about.license}, is not known to be open. {_PRIVATE_INSTEAD}")
