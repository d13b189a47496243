"""Taking all its segments from a recording, by seeking where that is exact, or else in one pass."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence

from ..errors import DamageError
from .cut import Cut, Segment
from .encoding import Encoding
from .recording import BLOCK, Recording, select

type Taken = tuple[int, Cut | DamageError]  # with the number of its segment


def take(recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> Iterator[Taken]:
    """Each cut once it has all its samples, in whatever order is quickest."""
    is_all_wanted = any(segment.end is None and not segment.start for segment in segments)
    return (_seek if recording.is_seekable and not is_all_wanted else _sweep)(recording, segments, encoding)


def _seek(recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> Iterator[Taken]:
    for number, segment in enumerate(segments):
        try:
            cut = _begin(recording, segment, encoding)
            first, last = _span(recording, segment)
            for start in range(first, last, BLOCK):
                cut.add(recording.read(start, min(start + BLOCK, last), segment.channel))
            yield number, cut
        except DamageError as error:
            yield number, error


def _sweep(recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> Iterator[Taken]:
    """Decodes up to the end of the last segment, and holds only the cuts that are under way."""
    spans = [_span(recording, segment) for segment in segments]
    waiting = deque(sorted(range(len(segments)), key=spans.__getitem__))
    begun: dict[int, Cut] = {}
    blocks, position = recording.blocks(), 0
    while waiting or begun:
        try:
            block = next(blocks, None)
        except DamageError as error:  # what follows could be shifted
            yield from ((number, error) for number in (*begun, *waiting))
            return
        end = sys.maxsize if block is None else position + len(block)
        due = [*begun]
        while waiting and spans[waiting[0]][0] <= end:
            due.append(waiting.popleft())
        for number in due:
            segment, (first, last) = segments[number], spans[number]
            try:
                cut = begun.pop(number, None) or _begin(recording, segment, encoding)
                if block is None:
                    cut.remarks |= segment.overrun(position, recording.form.rate)
                else:
                    cut.add(select(block[max(first - position, 0) : max(last - position, 0)], segment.channel))
            except DamageError as error:
                yield number, error
                continue
            # One that runs to the end waits for it, since a decoder can find damage even there.
            if block is None or (last <= end and segment.end is not None):
                yield number, cut
            else:
                begun[number] = cut
        position = end


def _begin(recording: Recording, segment: Segment, encoding: Encoding) -> Cut:
    rate, channels, _ = recording.form
    if (segment.channel or 0) >= channels:
        raise DamageError(f"channel {segment.channel} is wanted (counting from 0), but it has only {channels}")
    cut = Cut(segment, recording.form, encoding)
    if recording.frames is not None:
        cut.remarks |= segment.overrun(recording.frames, rate)
        first, last = _span(recording, segment)
        cut.check_size(last - first)
    return cut


def _span(recording: Recording, segment: Segment) -> tuple[int, int]:
    rate, frames = recording.form.rate, sys.maxsize if recording.frames is None else recording.frames
    last = frames if segment.end is None else round(segment.end * rate)
    return min(round(segment.start * rate), frames), min(last, frames)
