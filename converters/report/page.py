"""The report as one HTML page, with no script and no reference to anything outside itself."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files

import numpy as np

from ...loaders.core.audio import codec
from . import charts, wording
from .characters import code_point, visible
from .excerpts import MOST_SECONDS, Excerpt
from .findings import counted
from .markup import Markup, data_url, tag
from .profile import QUANTILES, Profile
from .spectrogram import spectrograms
from .wording import Facts

_POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_SHOWN_APART = ("id", "text", "raw_text", "duration", "phones")


def render_page(facts: Facts, profiles: list[Profile], excerpts: dict[str, list[Excerpt]]) -> str:
    about = facts["about"]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{about['title']}: speechshards report"),
        tag("link", rel="icon", href="data:,"),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text("utf-8"))),
    )
    body = tag(
        "body",
        tag("header", tag("h1", about["title"]), tag("p.quiet", wording.totals(facts)), _notice(about)),
        _table(wording.split_table(facts)),
        _section("Findings", *_findings(facts)),
        *_splits(profiles, excerpts),
        _characters(facts),
        _section("Left out", *_left_out(facts)),
        _section("Licence and settings", _definitions(wording.particulars(facts))),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _section(title: str, *children: str | None) -> Markup:
    return tag("section", tag("h2", title), *children)


def _notice(about: Facts) -> Markup | None:
    if about["restricted"]:
        return tag("p.notice", tag("b", "This page holds licensed audio."), " Do not publish it or pass it on.")
    if not about["license"] or about["license"] in ("other", "unknown"):
        return tag("p.notice", tag("b", "This page holds audio."), " Check its licence before you pass the page on.")
    return None


def _table(rows: list[list[str]]) -> Markup:
    header, *body = rows
    groups = tag("td", colspan=len(header) - len(QUANTILES)), tag("th.group", "duration, s", colspan=len(QUANTILES))
    head = tag("thead", tag("tr", *groups), tag("tr", *(tag("th", cell) for cell in header)))
    lines = (tag("tr", tag("th", name), *(tag("td", cell) for cell in cells)) for name, *cells in body)
    return tag("div.wide", tag("table", head, tag("tbody", *lines)), tabindex=0)


def _findings(facts: Facts) -> Iterator[Markup]:
    if all(finding["expected"] for finding in facts["findings"]):
        yield tag("p.finding.clear", wording.NOTHING_FOUND)
    for finding in facts["findings"]:
        examples = (
            tag("li", tag("code", each["id"]), f" in {each['split']}", each["detail"] and f": {each['detail']}")
            for each in finding["examples"]
        )
        style, label = ("expected", "Expected") if finding["expected"] else ("warning", "Worth a look")
        heading = tag("h3", tag("span.label", label), " ", finding["summary"])
        yield tag(f"div.finding.{style}", heading, tag("p", finding["advice"]), tag("ul", *examples))
    for each in facts["not_checked"]:
        yield tag("p.quiet", tag("span.label", "Not checked"), " ", each["reason"])


def _splits(profiles: list[Profile], excerpts: dict[str, list[Excerpt]]) -> Iterator[Markup]:
    """Their histograms share axes, so that they can be compared."""
    rates = [each[~np.isnan(each)] for each in map(Profile.speaking_rates, profiles)]
    longest = charts.axis_end(np.concatenate([profile["duration"] for profile in profiles]))
    fastest = charts.axis_end(np.concatenate(rates))
    for profile, its_rates in zip(profiles, rates, strict=True):
        figures = (
            charts.histogram("Duration", profile["duration"], longest, "seconds"),
            charts.histogram("Speaking rate", its_rates, fastest, "characters/s") if len(its_rates) else None,
            charts.speaker_hours(profile.speakers) if len(profile.speakers) else None,
        )
        yield _section(profile.name, tag("div.charts", *figures), *map(_excerpt, excerpts[profile.name]))


def _excerpt(excerpt: Excerpt) -> Markup:
    row = excerpt.row
    details = [f"{row['duration']:.2f} s" + f" (the first {MOST_SECONDS} play)" * (row["duration"] > MOST_SECONDS)]
    details += [
        f"{name} {f'{value:g}' if isinstance(value, float) else str(value)[:60]}"
        for name, value in row.items()
        if name not in _SHOWN_APART and isinstance(value, str | int | float)
    ]
    texts = {"Normalised": row["text"], "Raw": row["raw_text"], "Phones": row.get("phones")}
    return tag(
        "article",
        tag("h3", tag("span.label", excerpt.label), " ", tag("code", row["id"])),
        tag("p.quiet", " · ".join(details)),
        tag("div.players", *_players(excerpt)) if excerpt.clips else tag("p", "Its audio is not in this folder."),
        _definitions({name: str(text) or "(empty)" for name, text in texts.items() if text is not None}),
    )


def _players(excerpt: Excerpt) -> Iterator[Markup]:
    titles = {"audio": "Noisy", "clean_audio": "Clean"} if "clean_audio" in excerpt.clips else {}
    pictures = spectrograms(list(excerpt.clips.values()), excerpt.rate)
    for (column, samples), picture in zip(excerpt.clips.items(), pictures, strict=True):
        title, sound = titles.get(column, column), data_url("audio/flac", codec.encode(samples, excerpt.rate, "flac"))
        yield tag(
            "figure",
            tag("figcaption", f"{title}, " * (len(pictures) > 1) + f"0 to {excerpt.rate / 2000:g} kHz"),
            tag("img", src=data_url("image/png", picture), alt=f"Spectrogram: {title}"),
            tag("audio", src=sound, controls="", preload="metadata", aria_label=title),
        )


def _characters(facts: Facts) -> Markup | None:
    counts = sum((Counter(split["characters"]) for split in facts["splits"].values()), Counter[str]())
    unseen = set(facts["evaluation_only_characters"])
    cells = [
        tag(
            "li.unseen" if each in unseen else "li",
            tag("b", visible(each)),
            tag("small", f"{counts[each]:,}"),
            title=f"{code_point(each)} {unicodedata.name(each, '')}",
        )
        for each in sorted(counts, key=lambda each: (each not in unseen, each))
    ]
    note = f"{counted(len(cells), 'character')} in the normalised text, each with its count."
    note += " The marked ones, which come first, occur only in evaluation." * bool(unseen)
    return _section("Character set", tag("p.quiet", note), tag("ul.characters", *cells, tabindex=0)) if cells else None


def _left_out(facts: Facts) -> list[Markup]:
    entries = map(wording.omission, facts["left_out"])
    return [tag("p", summary, tag("code.line", examples)) for summary, examples in entries] or [tag("p", "Nothing.")]


def _definitions(entries: dict[str, str]) -> Markup:
    pairs = ((tag("dt", name), tag("dd", text, dir="auto")) for name, text in entries.items())
    return tag("dl", *(element for pair in pairs for element in pair))
