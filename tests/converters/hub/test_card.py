"""The Hub checks a card's metadata, and only when it is committed."""

import pytest
import soundfile
import yaml

from speechshards.converters import convert, push
from speechshards.loaders import DataError

REPO = "tester/speech"


def converted(folder, **options):
    (folder / "in").mkdir()
    soundfile.write(folder / "in/a.wav", [0.1] * 1600, 16000)
    (folder / "in/train.csv").write_text("audio,text\na.wav,hello\n")
    convert("manifest", folder / "in/train.csv", folder / "out", workers=1, progress=False, **options)
    return folder / "out"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"language": "en-US"}, {"language": ["en"], "language_bcp47": ["en-US"]}),
        ({"language": "PT_br"}, {"language": ["pt"], "language_bcp47": ["pt-br"]}),
        ({"language": "yue"}, {"language": ["yue"], "language_bcp47": None}),
        ({"language": "Swiss German"}, {"language": None, "language_details": "Swiss German"}),
        ({"license": "cc-by-nc-4.0"}, {"license": "cc-by-nc-4.0", "license_name": None}),
        ({"license": "cc-by-1.0"}, {"license": "other", "license_name": "cc-by-1.0"}),
        ({"license": "our-lab-only"}, {"license": "other", "license_name": "our-lab-only"}),
    ],
    ids=str,
)
def test_what_users_state_is_put_as_the_hub_wants_it(hub, tmp_path, options, expected):
    push(converted(tmp_path, **options), REPO, progress=False)
    metadata = yaml.safe_load(hub.files(REPO)["README.md"].split(b"---\n")[1])
    assert {key: metadata.get(key) for key in expected} == expected


def test_a_card_that_the_hub_refuses_stops_the_push_before_any_upload(hub, tmp_path):
    with pytest.raises(DataError, match=r"does not accept the dataset's card.*zz.*ISO 639.*`language`"):
        push(converted(tmp_path, language="zz"), REPO, progress=False)
    assert not hub.repos and not hub.uploads


def test_so_does_one_that_was_edited_on_the_hub(hub, shards):
    push(shards / "swb", REPO, split="dev", progress=False)
    hub.write(REPO, {"README.md": hub.files(REPO)["README.md"].replace(b"license: other", b"license: mine")})
    hub.uploads.clear()
    with pytest.raises(DataError, match="mend it there"):
        push(shards / "swb", REPO, split="test", progress=False)
    assert not hub.uploads
