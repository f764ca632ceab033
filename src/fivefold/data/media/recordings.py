"""Decoding a recording, however it was saved, to one channel, a piece at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fivefold.core.errors import Warn
from fivefold.data.formats.source import counted
from fivefold.data.media import sound_features
from fivefold.data.media.listing import File, names_of
from fivefold.data.media.pooling import Array
from fivefold.data.media.spectrogram import band_edges, mel_spectrogram
from fivefold.data.media.step import Media, PastLimitError, UnreadableError

MAX_SECONDS = 1800

_SLOWEST, _FASTEST = 1000, 768_000  # samples a second
_ENOUGH_RATE = 22_050
_PIECE = 2**19  # samples of all channels


@dataclass
class Recordings(Media):
    rate: int  # only the frequencies that this sample rate holds are used

    _kind = "recordings"
    _version = 1
    _library = "soundfile"
    noun = "recordings"

    @property
    def feature_names(self) -> list[str]:
        return sound_features.names()

    def _check(self) -> None:
        super()._check()
        self._require(type(self.rate) is int and _SLOWEST <= self.rate <= _ENOUGH_RATE, "an impossible sample rate")

    @classmethod
    def _header(cls, path: Path) -> int:
        with _opened(path) as sound:
            return int(sound.samplerate)

    @classmethod
    def _chosen(cls, classes: list[str], headers: list[tuple[File, Any]]) -> Self:
        """The band that nearly all files hold, or the model would learn their sample rates."""
        rates = sorted(rate for _, rate in headers)
        return cls(classes, min(rates[len(rates) // 50], _ENOUGH_RATE))

    def _caution(self, headers: list[tuple[File, Any]], warn: Warn) -> None:
        if slow := [file for file, rate in headers if rate < 0.9 * self.rate]:
            warn(
                f"the model listens to high notes that are missing from {counted(len(slow), 'recording')} sampled "
                f"below {self.rate:,} Hz, so it may be wrong on {names_of(slow)}"
            )

    def _load(self, path: Path) -> Array:
        highest = 0.45 * self.rate  # converters of sample rates fade out the last tenth below half the rate
        with _opened(path) as sound:
            power = mel_spectrogram(_mono_pieces(sound), sound.samplerate, highest)
        if not len(power):
            raise UnreadableError("it holds no samples")
        return sound_features.describe(power, band_edges(highest)[1:-1])


def _mono_pieces(sound: Any) -> Iterator[Array]:
    while len(piece := sound.read(_PIECE // sound.channels, always_2d=True)):
        if not np.abs(piece).max() < 1e30:
            raise UnreadableError("the recording is damaged: some samples are not finite")
        yield piece @ np.full(sound.channels, 1 / sound.channels)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import soundfile

    path.open("rb").close()  # for the system's own words, where libsndfile would say "System error"
    if path.suffix.lower() == ".raw":
        raise UnreadableError("it has no header to give its sample rate; save it as WAV or FLAC")
    try:
        with soundfile.SoundFile(str(path) if os.name == "nt" else os.fsencode(path)) as sound:
            if not _SLOWEST <= sound.samplerate <= _FASTEST:
                raise UnreadableError(f"its rate of {sound.samplerate:,} Hz is outside {_SLOWEST:,} to {_FASTEST:,}")
            if sound.frames > MAX_SECONDS * sound.samplerate:
                raise PastLimitError(f"it is past the limit of {MAX_SECONDS:,} seconds of sound; cut it into clips")
            yield sound
    except soundfile.SoundFileError:
        raise UnreadableError("it is damaged, or not a recording in a known format; save it as WAV or FLAC") from None
