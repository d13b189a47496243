"""The tags that programs put before, between and after audio, whatever its format."""

from ...archives import File

_HEAD_SIZE, _ID3V1_SIZE = 32, 128


def _tag_size(head: bytes | memoryview) -> int:
    """Of the tag that starts so, or 0."""
    if len(head) >= 10 and head[:3] == b"ID3":
        size = sum((byte & 127) << 7 * place for place, byte in enumerate(reversed(head[6:10])))
        return size + (20 if head[5] & 16 else 10)
    if head[:8] == b"APETAGEX":
        return 32 + int.from_bytes(head[12:16], "little")
    return _ID3V1_SIZE if head[:3] == b"TAG" else 0


def behind_tags(file: File, position: int = 0) -> int:
    """Where the tags at `position` end, with the zeros that pad them out."""
    while size := _tag_size(file.read(position, _HEAD_SIZE)):
        following = bytes(file.read(position + size, 4096))
        position += size + len(following) - len(following.lstrip(b"\0"))
    return position


def before_tags(file: File) -> int:
    """Where the audio ends, if an APE tag or an ID3v1 tag follows it."""
    end = file.size
    if end > _ID3V1_SIZE and file.read(end - _ID3V1_SIZE, 3) == b"TAG":
        end -= _ID3V1_SIZE
    if end > _HEAD_SIZE and (footer := file.read(end - _HEAD_SIZE, _HEAD_SIZE))[:8] == b"APETAGEX":
        end -= _tag_size(footer) - (0 if footer[23] & 128 else _HEAD_SIZE)
    return max(0, end)
