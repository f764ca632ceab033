"""Decoding a picture, however it was saved, to a small upright square."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fivefold.data.media import picture_features
from fivefold.data.media.listing import File
from fivefold.data.media.pooling import Array
from fivefold.data.media.step import Media, PastLimitError, UnreadableError, quiet_decoders

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 150_000_000
MAX_SIDE = 500_000  # shrinking takes memory for each row and column too

_SMALL, _LARGE = 32, 64
_COLOUR_SAMPLE = 100
_ORIENTATION = 0x0112
# For each EXIF orientation: whether to swap the axes, and then the steps along the rows and the columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@dataclass
class Pictures(Media):
    side: int  # of the square that every picture is stretched to
    colour: bool

    _kind = "pictures"
    _version = 1
    _library = "PIL.Image"
    noun = "pictures"

    @property
    def feature_names(self) -> list[str]:
        return picture_features.names(self.colour)

    def _check(self) -> None:
        super()._check()
        self._require(type(self.side) is int and self.side in (_SMALL, _LARGE), "an unknown size")
        self._require(isinstance(self.colour, bool), "a malformed 'colour'")

    @classmethod
    def _header(cls, path: Path) -> int:
        with _opened(path) as picture:
            return picture.width * picture.height

    @classmethod
    def _chosen(cls, classes: list[str], headers: list[tuple[File, Any]]) -> Self:
        typical_side = np.sqrt(np.median([pixels for _, pixels in headers]))
        sample = headers[:: 1 + len(headers) // _COLOUR_SAMPLE] + list({h[0].label: h for h in headers}.values())
        with quiet_decoders():
            colour = any(_has_colour(file.path) for file, _ in sample)
        return cls(classes, _SMALL if typical_side < (_SMALL + _LARGE) / 2 else _LARGE, colour)

    def _bytes_to_load(self, header: int) -> int:
        return 2**24 + 8 * header

    def _load(self, path: Path) -> Array:
        return square(path, self.side)

    def _describe(self, digests: list[Array]) -> Array:
        return picture_features.describe(np.stack(digests), self.colour)


def square(path: Path, side: int) -> Array:
    """Red, green and blue from 0 to 1, as a viewer shows them: (side, side, 3)."""
    with _opened(path) as picture:
        picture.draft(None, (2 * side, 2 * side))  # JPEG decodes straight to a half, a quarter or an eighth
        picture.load()  # which turns a TIFF upright and drops its tag
        deep = picture.mode.startswith(("I", "F"))
        pixels = _shrunk_deep(picture, side) if deep else _shrunk(picture, side)
        swap, row_step, column_step = _UPRIGHT.get(_orientation(picture), (False, 1, 1))
    pixels = (pixels.swapaxes(0, 1) if swap else pixels)[::row_step, ::column_step]
    return np.ascontiguousarray(np.broadcast_to(pixels.reshape(side, side, -1), (side, side, 3)))


def _shrunk(picture: "Image", side: int) -> Array:
    mode = "RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB"
    pixels = _resized(picture if picture.mode == mode else picture.convert(mode), side) / 255
    if mode != "RGBA":
        return pixels
    colours, opacity = pixels[..., :3], pixels[..., 3:]
    on_white = colours * opacity + (1 - opacity)
    vanishes = on_white.min() > 0.98 and opacity.min() < 0.5  # white strokes on nothing
    return colours * opacity if vanishes else on_white


def _shrunk_deep(picture: "Image", side: int) -> Array:
    """Grey of 16 or 32 bits, which Pillow's own conversion would clip at 255."""
    from PIL import Image

    values = np.nan_to_num(np.asarray(picture).astype(np.float32), copy=False, posinf=0, neginf=0)
    if picture.mode.startswith("I;16") or (picture.mode, picture.format) == ("I", "PPM"):
        white = 65535.0
    else:  # the file does not say, so take the first usual range that nearly holds the values
        brightest = float(values.max())
        white = next((usual for usual in (1.0, 255.0, 65535.0) if brightest < 1.5 * usual), brightest)
    values /= white
    return _resized(Image.fromarray(values.clip(0, 1, out=values)), side)


def _resized(picture: "Image", side: int) -> Array:
    from PIL import Image

    return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR, reducing_gap=3), np.float32)


def _orientation(picture: "Image") -> int:
    with suppress(Exception):  # damaged metadata does not spoil the pixels
        return int(picture.getexif().get(_ORIENTATION, 1))
    return 1


def _has_colour(path: Path) -> bool:
    """By the pixels, since grey pictures are often saved as RGB."""
    with suppress(UnreadableError, OSError):
        return bool(np.ptp(square(path, _SMALL), axis=2).max() > 0.04)
    return False


@cache
def _formats() -> list[str]:
    """Pillow knows more, such as EPS, for which it would start another program."""
    from PIL import Image

    Image.init()
    usual = ("PNG", "JPEG", "GIF", "BMP", "DIB", "TIFF", "WEBP", "AVIF", "JPEG2000", "PPM", "TGA")
    return [name for name in usual if name in Image.OPEN]


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    from PIL import Image

    too_large = f"it is past the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} a side; shrink it or move it out"
    with path.open("rb") as file:
        try:
            with Image.open(file, formats=_formats()) as picture:
                if picture.width * picture.height > MAX_PIXELS or max(picture.size) > MAX_SIDE:
                    raise PastLimitError(too_large)
                yield picture
        except (PastLimitError, Image.DecompressionBombError):
            raise PastLimitError(too_large) from None
        except Image.UnidentifiedImageError:
            raise UnreadableError("it is not a picture in a known format; save it as PNG or JPEG") from None
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise errors of many types
            raise UnreadableError(f"the picture is damaged or cut short ({error})") from None
