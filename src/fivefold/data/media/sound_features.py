"""A recording of any length as a fixed number of features, built on mel cepstra (Davis and Mermelstein, 1980).

Levels are measured from the recording's own peak, so loudness does not count. Each frame has a weight that fades to 0
in silence or steady background noise, and the clock runs by those weights. That trims both ends and skips pauses, with
no threshold for noise to flip.
"""

import numpy as np

from fivefold.data.media.pooling import Array, shares
from fivefold.data.media.spectrogram import FRAMES_A_SECOND, N_BANDS

_EMPHASIS_FROM = 1000.0  # hertz, above which bands are raised by 6 dB an octave, as most sounds fall
_FLOOR = 1e-4  # of the strongest band; what lies under it is mostly the noise of the room and of the format
_SILENT, _SOUNDING = -35.0, -15.0  # decibels from the loudest frame
_N_CEPSTRA, _N_TIMED = 20, 13
_SEGMENTS = (3, 8)
_LAGS = (2, 4, 8, 16, 32, 64)  # in frames

_COSINES = np.cos(np.pi * np.outer(np.arange(N_BANDS) + 0.5, np.arange(_N_CEPSTRA)) / N_BANDS) * np.sqrt(2 / N_BANDS)


def describe(power: Array, centres: Array) -> Array:
    """The features of a mel spectrogram, (frames, bands), whose bands peak at `centres` hertz."""
    return np.concatenate([np.ravel(group) for group in _groups(power, centres).values()])


def names() -> list[str]:
    """Such as `cepstrum8_2_5`: the group, then the segment, then the coefficient."""
    groups = _groups(np.zeros((1, N_BANDS)), np.zeros(N_BANDS))
    return ["_".join([name, *map(str, index)]) for name, group in groups.items() for index in np.ndindex(group.shape)]


def _groups(power: Array, centres: Array) -> dict[str, Array]:
    power = power / power.max() if power.max() > 1e-20 else np.zeros_like(power)
    activity = _activity(power)
    power = power * (1 + (centres / _EMPHASIS_FROM) ** 2)
    power /= power.max() or 1
    weights = activity / activity.sum()
    # Silence is added at both ends, so that it makes no difference whether the file has any.
    margin = max(_LAGS)
    levels = np.log(np.pad(power, ((margin, margin), (0, 0))) + _FLOOR)
    padded = levels @ _COSINES

    def shifted(frames: int) -> Array:
        return padded[margin + frames : margin + frames + len(power)]

    bands, cepstra = levels[margin:-margin], shifted(0)
    deltas = (shifted(1) - shifted(-1) + 2 * (shifted(2) - shifted(-2))) / 10  # the slope through five frames
    groups = {
        "duration": np.log(activity.sum() / FRAMES_A_SECOND),
        "band_mean": weights @ bands,
        "band_spread": _spread(bands, weights),
        "band_peak": bands.max(axis=0),
        "cepstrum_mean": weights @ cepstra,
        "cepstrum_spread": _spread(cepstra, weights),
        "delta_spread": _spread(deltas, weights),
        "rhythm": np.array([weights @ np.abs(shifted(lag)[:, :4] - cepstra[:, :4]) for lag in _LAGS]),
    }
    clock = np.cumsum(weights) - weights / 2
    for count in _SEGMENTS:
        segments = (shares(clock, count) + 1e-6) * weights  # a segment with no frame takes the whole clip's mean
        segments /= segments.sum(axis=1, keepdims=True)
        groups[f"cepstrum{count}"] = segments @ cepstra[:, :_N_TIMED]
        groups[f"delta{count}"] = segments @ deltas[:, :_N_TIMED]
    return groups


def _activity(power: Array) -> Array:
    """From 0 for a silent frame to 1 for a sounding one."""
    energy = power.sum(axis=1) + 1e-12
    energy /= energy.max()
    return np.interp(10 * np.log10(np.maximum(energy - _background(energy), 1e-12)), [_SILENT, _SOUNDING], [0, 1])


def _background(energy: Array) -> float:
    """The level of steady noise, if the quietest fifth of the frames is a plateau and not a sound's fading ends."""
    low, high = np.quantile(energy, [0.05, 0.2])
    steadiness = np.interp(high / low, [2, 5], [1, 0])
    return float(steadiness * min(2 * high, 0.1))  # capped, since a steady sound is not its own background


def _spread(values: Array, weights: Array) -> Array:
    return np.sqrt(weights @ (values - weights @ values) ** 2)
