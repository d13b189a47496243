"""Names and ids come from the data, and must stay text in a terminal."""

import re

# What moves the cursor, breaks the line or reorders the text around it.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
