import struct
import zlib

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps
from sklearn.datasets import load_sample_images

from fivefold import InputError
from fivefold.data.media import learn_media
from fivefold.data.media.picture_features import oriented_gradients
from fivefold.data.media.pictures import Pictures
from fivefold.model.codec import Decoder, Encoder

STEP = Pictures(["a", "b"], 64, True)


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(load_sample_images().images[0])


@pytest.fixture
def features(put):
    def features(picture, name="plain.png", **options):
        picture.save(put(name), **options)
        return STEP.read(put(name)).drop("file").to_numpy()[0]

    return features


@pytest.mark.parametrize(
    ("name", "change", "options"),
    [
        ("a.jpg", "RGB", {"quality": 60}),
        ("a.jpg", "RGB", {"progressive": True}),
        ("a.jpg", "CMYK", {}),
        ("a.tif", "CMYK", {}),
        ("a.png", "RGBA", {}),
        ("a.gif", "RGB", {}),
        ("a.bmp", "RGB", {}),
        ("a.webp", "RGB", {}),
        ("misnamed.png", "RGB", {"format": "JPEG"}),
        ("a.jpg", (2560, 1708), {}),
        ("a.png", (200, 133), {}),
        ("a.png", (300, 600), {}),
    ],
)
def test_a_photo_saved_another_way_is_far_nearer_than_another_view(photo, features, name, change, options):
    saved = features(photo.convert(change) if isinstance(change, str) else photo.resize(change), name, **options)
    plain, mirrored = features(photo), features(ImageOps.mirror(photo))
    assert np.linalg.norm(saved - plain) < 0.1 * np.linalg.norm(mirrored - plain)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_undone_as_pillow_does_it(photo, features, put, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    turned = features(photo.resize((120, 80)), name, exif=exif)
    with put(name).open("rb") as file:
        upright = ImageOps.exif_transpose(Image.open(file))
    assert np.abs(turned - features(Image.fromarray(np.asarray(upright)))).mean() < 0.005


@pytest.mark.parametrize(
    ("name", "dtype", "scale"),
    [("a.png", "u2", 257), ("a.tif", ">u2", 257), ("a.pgm", "u2", 257), ("a.tif", "i4", 257), ("a.tif", "f4", 1 / 255)],
)
def test_deep_grey_is_scaled_and_not_clipped(photo, features, name, dtype, scale):
    grey = photo.convert("L")
    deep = Image.fromarray((np.asarray(grey, float) * scale).astype(dtype))
    assert np.abs(features(deep, name) - features(grey)).mean() < 0.005


def test_what_is_transparent_is_white_unless_the_strokes_are(features):
    ink = np.zeros((64, 64), np.uint8)
    ink[10:50, 20:30] = 255
    hidden = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8) & ~ink
    on_white = features(Image.fromarray(~ink))
    np.testing.assert_allclose(features(Image.fromarray(np.dstack([hidden, ink]))), on_white, atol=1e-3)
    palette = Image.fromarray(~ink // 2).convert("P")
    np.testing.assert_allclose(features(palette, transparency=127), on_white, atol=1e-3)
    np.testing.assert_allclose(features(Image.fromarray(~ink).convert("1")), on_white, atol=1e-3)
    white_strokes = Image.fromarray(np.dstack([ink | 255, ink]))
    np.testing.assert_allclose(features(white_strokes), features(Image.fromarray(ink)), atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 2)])
def test_a_blank_of_any_shape_has_no_edges(features, size):
    row = dict(zip(STEP.feature_names, features(Image.new("RGB", size, "red")), strict=True))
    assert row["pixel_3_4"] == pytest.approx(0.299) and row["red_green_0_0"] == pytest.approx(1)
    assert max(abs(value) for name, value in row.items() if name.startswith("edges")) < 1e-6


@pytest.mark.parametrize("degrees", [0, 10, 90, 180, 200, 355])
def test_a_slope_votes_for_its_two_nearest_directions(degrees):
    rows, columns = np.mgrid[:5, :5]
    slope = 3 * (rows * np.sin(np.radians(degrees)) + columns * np.cos(np.radians(degrees)))
    apart = np.abs((np.arange(16) * 22.5 - degrees + 180) % 360 - 180)
    np.testing.assert_allclose(oriented_gradients(slope[None])[0, :, 2, 2], 3 * (1 - apart / 22.5).clip(0), atol=1e-5)


@pytest.mark.parametrize(("size", "grey", "chosen"), [(28, True, (32, False)), (90, False, (64, True))])
def test_training_chooses_size_and_colour_and_a_row_depends_on_its_file_alone(photo, put, tmp_path, size, grey, chosen):
    source = photo.convert("L").convert("RGB") if grey else photo
    for i in range(40):
        source.crop((9 * i, 200, 9 * i + size + i % 3, 200 + size)).save(put(f"{i % 2}/{i}.jpg"))
    media, table = learn_media(tmp_path)
    assert (media.side, media.colour) == chosen and table.columns == ["file", "label", *media.feature_names]
    assert set(table.dtypes[2:]) == {pl.Float32}
    loaded = Decoder(pytest.fail).decode(Encoder().encode(media))
    alone = pl.concat(loaded.read(tmp_path / name) for name in table["file"][::5])
    np.testing.assert_array_equal(alone.drop("file").to_numpy(), table[::5].drop("file", "label").to_numpy())


def test_an_impossible_step_is_refused_on_load():
    with pytest.raises(InputError, match="unknown size"):
        Decoder(pytest.fail).decode(Encoder().encode(Pictures(["a"], 10**6, True)))


@pytest.mark.parametrize("suffix", ["png", "jpg", "gif", "bmp", "webp", "tif"])
def test_a_picture_cut_short_is_named_and_skipped(photo, put, tmp_path, suffix):
    photo.save(put(f"whole.{suffix}"))
    put(f"cut.{suffix}", put(f"whole.{suffix}").read_bytes()[:9000])
    notes = []
    assert STEP.read(tmp_path, notes.append)["file"].to_list() == [f"whole.{suffix}"]
    assert len(notes) == 1 and f"skipped 'cut.{suffix}'" in notes[0]


@pytest.mark.parametrize("size", [(13_000, 13_000), (90_000, 90_000), (1, 10**8)])
def test_too_many_pixels_are_refused_from_the_header(put, size):
    Image.new("L", (1, 1)).save(put("huge.png"))
    raw = put("huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", *size) + raw[24:29]
    with pytest.raises(InputError, match=r"huge\.png.*limit of 150,000,000 pixels"):
        STEP.read(put("huge.png", raw[:12] + header + struct.pack(">I", zlib.crc32(header)) + raw[33:]))
