"""Writing Opus in Ogg. libsndfile's encoder cannot be told its complexity, and draws a serial number at random."""

import io

import numpy as np

from ..recording import Form

RATES = (8000, 12000, 16000, 24000, 48000)
OPTIONS = {"compression_level": "5"}


def write(samples: np.ndarray, form: Form, bitrate: int) -> bytes:
    import av

    layout = {1: "mono", 2: "stereo"}.get(form.channels, f"{form.channels} channels")
    apart = {"mapping_family": "255"} if form.channels > 2 else {}  # they are microphones, not a cinema's speakers
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), "s16", layout)
    frame.sample_rate, frame.pts = form.rate, 0
    out = io.BytesIO()
    with av.open(out, "w", "ogg", container_options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libopus", form.rate, OPTIONS | apart, layout=layout, format="s16")
        stream.cctx.bit_rate = bitrate * form.channels
        container.mux(stream.encode(frame) + stream.encode(None))
    return out.getvalue()
