"""Spectrograms as PNG files."""

import struct
import zlib

import numpy as np

_WINDOW_SECONDS, _HOP_SECONDS = 0.025, 0.005
_MOST_COLUMNS, _MOST_ROWS = 720, 160
_RANGE_DB = 80
_SHADES = 32  # few shades make a small file
_COLOURS = np.array([(12, 14, 36), (48, 36, 104), (140, 52, 124), (226, 96, 78), (250, 186, 84), (255, 250, 214)])


def spectrograms(clips: list[np.ndarray], rate: int) -> list[bytes]:
    """All on one scale, so that a noisy clip can be compared with its clean one. Frequency is linear."""
    levels = [_decibels(clip, rate) for clip in clips]
    floor = max([0, *(level.max() - _RANGE_DB for level in levels)])  # digital silence stays dark
    return [_png(((level - floor) / _RANGE_DB * _SHADES).clip(0, _SHADES - 1).astype(np.uint8)) for level in levels]


def _decibels(samples: np.ndarray, rate: int) -> np.ndarray:
    """Rows run from the highest frequency down."""
    size = max(2, round(rate * _WINDOW_SECONDS))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, size // 2), size)
    windows = windows[:: max(1, round(rate * _HOP_SECONDS))]
    power = np.abs(np.fft.rfft(windows * np.hanning(size).astype(np.float32))) ** 2
    return 10 * np.log10(_shrink(_shrink(power, _MOST_COLUMNS).T, _MOST_ROWS) + 1e-3)[::-1]


def _shrink(values: np.ndarray, most: int) -> np.ndarray:
    """Averages neighbouring rows."""
    edges = np.linspace(0, len(values), min(most, len(values)) + 1).astype(int)
    return np.add.reduceat(values, edges[:-1]) / np.diff(edges)[:, None]


def _png(shades: np.ndarray) -> bytes:
    steps = np.linspace(0, len(_COLOURS) - 1, _SHADES)
    palette = np.stack([np.interp(steps, range(len(_COLOURS)), channel) for channel in _COLOURS.T], axis=1)
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", shades.shape[1], shades.shape[0], 8, 3, 0, 0, 0),
        b"PLTE" + palette.astype(np.uint8).tobytes(),
        b"IDAT" + zlib.compress(np.pad(shades, ((0, 0), (1, 0))).tobytes()),  # a zero before each row: no filter
        b"IEND",
    )
    framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
