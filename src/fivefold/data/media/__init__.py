"""Folders of pictures, recordings or text files, as tables."""

from fivefold.data.media.learning import learn_media
from fivefold.data.media.step import Media

__all__ = ["Media", "learn_media"]
