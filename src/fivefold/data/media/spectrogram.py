"""The power in each mel band, a hundred times a second.

Frames are measured in seconds and bands in hertz, so every sample rate gives the same picture with no resampling.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fivefold.data.media.pooling import Array

N_BANDS = 40
FRAMES_A_SECOND = 100

_FRAME_SECONDS = 0.025
_TRANSFORM_SECONDS = 0.04  # a bin every 25 Hz; the usual rates give lengths with small factors
_LOWEST = 40.0


def mel_spectrogram(pieces: Iterable[Array], rate: int, highest: float) -> Array:
    """(frames, bands), up to a constant factor, from consecutive pieces of one channel."""
    width, length = round(rate * _FRAME_SECONDS), round(rate * _TRANSFORM_SECONDS)
    window, filters = np.hanning(width), _mel_filters(rate, length, highest)
    rows = [np.empty((0, N_BANDS))]
    for frames in _frames(pieces, rate, width):
        frames -= frames.mean(axis=1, keepdims=True)  # a recorder's constant offset
        frames *= window
        spectrum = np.fft.rfft(frames, length)[:, : len(filters)]
        rows.append((spectrum.real**2 + spectrum.imag**2) @ filters)
    return np.concatenate(rows)


def band_edges(highest: float) -> Array:
    """Evenly spaced in mels, which go as log(700 + hertz). Each band peaks at one, and ends at those beside it."""
    return np.geomspace(700 + _LOWEST, 700 + highest, N_BANDS + 2) - 700


def _frames(pieces: Iterable[Array], rate: int, width: int) -> Iterator[Array]:
    """Blocks of frames, each centred on its hundredth of a second, wherever the pieces were cut."""
    held, offset, done = np.empty(0), 0, 0
    for piece in _padded(pieces, width):
        held = np.concatenate([held, piece])
        starts = np.arange(done, (offset + len(held)) * FRAMES_A_SECOND // rate + 1) * rate // FRAMES_A_SECOND - offset
        starts = starts[starts + width <= len(held)]
        if len(starts):
            yield sliding_window_view(held, width)[starts]
            held, offset, done = held[starts[-1] :], offset + starts[-1], done + len(starts)


def _padded(pieces: Iterable[Array], width: int) -> Iterator[Array]:
    """With half a frame of the mean level at each end, so that even one sample fills a frame."""
    level = None
    for piece in pieces:
        if level is None:
            level = piece.mean()
            yield np.full(width // 2, level)
        yield piece
    if level is not None:
        yield np.full(width // 2, level)


@lru_cache(maxsize=32)
def _mel_filters(rate: int, length: int, highest: float) -> Array:
    """Triangles of equal area: (bins up to the highest, bands)."""
    edges = band_edges(highest)
    hertz = np.fft.rfftfreq(length, 1 / rate)
    hertz = hertz[hertz <= highest, None]
    triangles = np.minimum((hertz - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - hertz) / np.diff(edges)[1:])
    return np.maximum(0, triangles) / (edges[2:] - edges[:-2])
