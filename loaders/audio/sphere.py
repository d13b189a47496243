"""NIST SPHERE headers. libsndfile decodes the samples, but misreads or accepts several kinds of bad file."""

from ..errors import DamageError

MAGIC = b"NIST_1A"


def check(head: bytes, file_size: int) -> None:
    text, end, _ = head.partition(b"end_head")
    lines = text.decode("latin-1").splitlines()
    fields = {parts[0]: parts[2].strip() for line in lines[2:] if len(parts := line.split(None, 2)) == 3}
    coding = fields.get("sample_coding", "")
    if "shorten" in coding:
        raise DamageError("the samples are shorten-compressed; expand the file with `sph2pipe -f sph IN OUT`")
    try:
        present = file_size - int(lines[1])
        count, channels, width = (int(fields[name]) for name in ("sample_count", "channel_count", "sample_n_bytes"))
    except (IndexError, KeyError, ValueError):
        end = b""
    if not end:
        raise DamageError("the SPHERE header is broken or cut off")
    if width == 1 and not coding:
        raise DamageError("the SPHERE header does not say how its 8-bit samples are coded (no sample_coding)")
    counts_all_channels = present == count * width  # as Switchboard's Release 1 does
    if present < count * channels * width and not counts_all_channels:
        raise DamageError(
            f"the header promises {count * channels * width} bytes of samples, but the file holds {max(present, 0)}"
        )
