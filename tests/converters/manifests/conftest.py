import shutil

import pytest

from support.corpora import CORPORA
from support.material import AWKWARD_TEXTS, EVERY_FORMAT, IN_SHARDS, Spoken, export


@pytest.fixture(scope="session")
def exported(corpora, tmp_path_factory):
    """`exported / "swb"` has every manifest, and `exported / "in-place" / "swb"` those that read the shards."""
    folder = tmp_path_factory.mktemp("exported") / "한글, with 'spaces' & {more}"
    for name in CORPORA:
        export(name, corpora / name, folder / name, to=EVERY_FORMAT)
        formats = ["webdataset", *IN_SHARDS]
        export(name, corpora / name, folder / "in-place" / name, to=formats, in_place=True, shard_size="150kB")
    speakers = {"007": "007", "NA": "NA", "quotes": 'O"Neil, {J}', "date": "two words"}
    export(Spoken(AWKWARD_TEXTS, speakers), folder / "awkward", to=EVERY_FORMAT)
    export(Spoken(AWKWARD_TEXTS, speakers), folder / "in-place" / "awkward", to=formats, in_place=True)
    return folder


@pytest.fixture(scope="session")
def unpacked(corpora, tmp_path_factory):
    """LibriSpeech's FLAC files, loose."""
    folder = tmp_path_factory.mktemp("unpacked")
    shutil.unpack_archive(corpora / "librispeech" / "dev-clean.tar.gz", folder, filter="data")
    return folder
