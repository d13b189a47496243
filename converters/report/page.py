"""The report as one HTML page, with no script and no reference to anything outside itself."""

import unicodedata
from base64 import b64encode
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ...loaders.core.printable import printable
from ...loaders.core.storage import Folder
from . import characters, charts, wording
from .excerpts import MOST_SECONDS, excerpts
from .profile import Profile


def render_page(facts: wording.Facts, folder: Folder, profile: Profile) -> str:
    timings = {name: profile.timing(name) for name in profile.splits}
    # The splits' histograms share axes, so that they can be compared.
    longest, fastest = (charts.axis_end(np.concatenate(each)) for each in zip(*timings.values(), strict=True))
    sections = {}
    for name, (seconds, rates) in timings.items():
        its_charts = (
            charts.histogram("Duration", seconds, longest, "seconds"),
            charts.histogram("Speaking rate", rates, fastest, "characters/s"),
            charts.speaker_hours(profile.speakers(name)),
        )
        sections[name] = its_charts, list(excerpts(folder, profile.index, name, seconds, rates))
    counts = sum((Counter(split["characters"]) for split in facts["splits"].values()), Counter[str]())
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["base64"] = lambda data: b64encode(data).decode()
    pages.globals.update(wording=wording, characters=characters, unicodedata=unicodedata, MOST_SECONDS=MOST_SECONDS)
    return pages.get_template("page.html").render(facts=facts, sections=sections, counts=counts)


def _printable(value: Any) -> Any:
    return printable(value) if type(value) is str else value  # a macro's result is a subclass, and is markup
