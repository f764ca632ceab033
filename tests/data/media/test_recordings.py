import os
import sys

import numpy as np
import pytest
import soundfile
from scipy import fft, signal

from fivefold import InputError
from fivefold.data.media import learn_media
from fivefold.data.media.recordings import Recordings
from fivefold.data.media.spectrogram import mel_spectrogram
from fivefold.model.codec import Decoder, Encoder

RATE = 16_000
STEP = Recordings(["a", "b"], RATE)


def call(start=150, end=400):
    """A gliding note with overtones, which swells and fades."""
    time = np.arange(int(0.6 * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(np.linspace(start, end, len(time))) / RATE
    return 0.4 * np.sin(np.pi * time / 0.6) * sum(np.sin(k * phase) / k for k in range(1, 16))


@pytest.fixture
def features(put):
    def features(samples, rate=RATE, name="a.wav", subtype=None):
        soundfile.write(put(name), samples, rate, subtype)
        return STEP.read(put(name)).drop("file").to_numpy()[0]

    return features


SAVINGS = {
    "44.1 kHz": (lambda x: signal.resample_poly(x, 441, 160), {"rate": 44_100}),
    "22.05 kHz": (lambda x: signal.resample_poly(x, 441, 320), {"rate": 22_050}),
    "96 kHz": (lambda x: signal.resample_poly(x, 6, 1), {"rate": 96_000, "subtype": "PCM_24"}),
    "stereo": (lambda x: np.c_[x, x], {}),
    "one live channel": (lambda x: np.c_[0 * x, x, 0 * x], {}),
    "quiet": (lambda x: x / 50, {}),
    "floats on the scale of integers": (lambda x: x * 32768, {"subtype": "FLOAT"}),
    "offset": (lambda x: x + 0.2, {}),
    "silence around": (lambda x: np.pad(x, (5030, 20_000)), {}),
    "8 bits": (lambda x: x, {"subtype": "PCM_U8"}),
    "mu-law": (lambda x: x, {"subtype": "ULAW"}),
    **{suffix: (lambda x: x, {"name": f"a.{suffix}"}) for suffix in ["flac", "aiff", "ogg", "mp3"]},
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_sound_saved_another_way_is_far_nearer_than_itself_backwards(features, saving):
    change, options = SAVINGS[saving]
    plain, backwards = features(call()), features(call()[::-1])
    assert np.linalg.norm(features(change(call()), **options) - plain) < 0.15 * np.linalg.norm(backwards - plain)


@pytest.mark.parametrize(
    "samples", [np.zeros(5000), np.full(5000, 0.3), [0.5], call()[4000:4050], np.eye(1, 9000, 70)[0]]
)
def test_silent_and_very_short_clips_give_finite_features(features, samples):
    assert np.abs(features(samples)).max() < 1000


@pytest.mark.parametrize("rate", [8000, 11_025, 48_000])
def test_a_tone_falls_in_its_mel_band(rate):
    power = mel_spectrogram([np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)], rate, highest=3600)
    centres = np.linspace(*2595 * np.log10(1 + np.array([40, 3600]) / 700), 42)[1:-1]
    assert len(power) in (100, 101) and power[50].argmax() == np.abs(centres - 1000).argmin()  # 1000 Hz is 1000 mels


def test_the_spectrogram_does_not_depend_on_where_the_pieces_are_cut():
    noise = np.random.default_rng(0).normal(size=30_000)
    whole, cut = (mel_spectrogram(pieces, 22_050, 9000) for pieces in ([noise], np.split(noise, [7, 900, 901, 20_000])))
    np.testing.assert_allclose(cut[2:-2], whole[2:-2])


def test_cepstra_are_the_cosine_transform_of_the_log_bands(features):
    row = dict(zip(STEP.feature_names, features(call()), strict=True))
    expected = fft.dct([row[f"band_mean_{i}"] for i in range(40)], norm="ortho")
    np.testing.assert_allclose([row[f"cepstrum_mean_{i}"] for i in range(1, 20)], expected[1:20], atol=1e-4)


def test_background_noise_is_trimmed_like_silence_but_a_steady_sound_is_kept(features):
    noise = np.random.default_rng(0).normal(scale=call().std() / 10, size=len(call()) + 4 * RATE)
    column = STEP.feature_names.index("duration")
    clean, noisy, steady = (np.exp(features(x)[column]) for x in (call(), np.pad(call(), 2 * RATE) + noise, noise))
    assert noisy == pytest.approx(clean, rel=0.2) and steady == pytest.approx(4.6, rel=0.02)


def test_training_keeps_to_the_band_that_the_files_share(put, tmp_path):
    for name, rate in [("a/1.wav", 44_100), ("a/2.wav", 44_100), ("b/1.flac", 16_000)]:
        soundfile.write(put(name), call(), rate)
    media, table = learn_media(tmp_path)
    loaded = Decoder(pytest.fail).decode(Encoder().encode(media))
    assert loaded.rate == 16_000 and loaded.read(tmp_path / "b").row(0)[1:] == table.row(2)[2:]
    soundfile.write(put("phone.wav"), call(), 8000)
    notes = []
    assert len(media.read(put("phone.wav"), notes.append)) == 1 and "sampled below 16,000 Hz" in notes[0]


def test_unreadable_recordings_are_named_and_skipped(put, tmp_path):
    soundfile.write(put("good.wav"), call(), RATE)
    if sys.platform == "linux":
        put("good.wav").rename(put(os.fsdecode(b"good\xff.wav")))
    soundfile.write(put("nan.wav"), [0.1, np.nan], RATE, "FLOAT")
    soundfile.write(put("none.wav"), [], RATE)
    soundfile.write(put("slow.wav"), call(), 10)
    put("text.wav", "words")
    notes = []
    assert len(STEP.read(tmp_path, notes.append)) == 1
    assert [note.split("'")[1] for note in notes] == ["nan.wav", "none.wav", "slow.wav", "text.wav"]


def test_too_long_a_recording_is_refused(put):
    soundfile.write(put("long.flac"), np.zeros(1801 * 1000, np.int16), 1000)
    with pytest.raises(InputError, match=r"long\.flac.*limit of 1,800 seconds"):
        STEP.read(put("long.flac"))
