"""HTML in which every string is text, unless `tag` made it."""

from base64 import b64encode
from html import escape

from .wording import printable


class Markup(str):
    pass


def tag(name: str, /, *children: str | None, **attributes: object) -> Markup:
    """`name` may end in classes, as in `p.note`. Children that are None or empty add nothing."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(classes) or None} | attributes
    pairs = (
        f' {key.replace("_", "-")}="{_text(str(value))}"' for key, value in attributes.items() if value is not None
    )
    content = "".join(child if isinstance(child, Markup) else _text(child) for child in children if child)
    return Markup(f"<{name}{''.join(pairs)}>" + ("" if name in ("img", "meta", "link") else f"{content}</{name}>"))


def data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"


def _text(text: str) -> str:
    return escape(printable(text))
