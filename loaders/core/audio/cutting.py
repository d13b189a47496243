"""Taking all its segments from a recording, by seeking where that is exact, or else in one pass."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence

from ..errors import DamageError
from .options import Encoding
from .processing import Processor
from .recording import Recording, select
from .segment import Segment

type Cut = tuple[int, Processor | DamageError]  # the number of a segment, and a processor that has all its samples


def cut(recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> Iterator[Cut]:
    """In whatever order is quickest."""
    return (_seek if recording.is_seekable else _sweep)(recording, segments, encoding)


def _seek(recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> Iterator[Cut]:
    for number, segment in enumerate(segments):
        try:
            processor = Processor(recording, segment, encoding)
            for block in recording.stretch(*segment.span(recording.frames, recording.form.rate), segment.channel):
                processor.add(block)
            yield number, processor
        except DamageError as error:
            yield number, error


def _sweep(recording: Recording, segments: Sequence[Segment], encoding: Encoding) -> Iterator[Cut]:
    """Decodes up to the end of the last segment, and holds only the segments that are under way."""
    spans = [segment.span(recording.frames, recording.form.rate) for segment in segments]
    waiting = deque(sorted(range(len(segments)), key=spans.__getitem__))
    begun: dict[int, Processor] = {}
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
                processor = begun.pop(number, None) or Processor(recording, segment, encoding)
                if block is None:
                    processor.note_end(position)
                else:
                    processor.add(select(block[max(first - position, 0) : max(last - position, 0)], segment.channel))
            except DamageError as error:
                yield number, error
                continue
            # One that runs to the end waits for it, since a decoder can find damage even there.
            if block is None or (last <= end and segment.end is not None):
                yield number, processor
            else:
                begun[number] = processor
        position = end
