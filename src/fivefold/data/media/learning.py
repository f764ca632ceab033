"""From a folder of class folders to a training table, and the step that reads more files alike."""

import polars as pl

from fivefold.base.columns import list_some
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.data.files import FilePath, shown
from fivefold.data.media import listing
from fivefold.data.media.pictures import Pictures
from fivefold.data.media.recordings import Recordings
from fivefold.data.media.step import Media, Skips
from fivefold.data.media.texts import Texts

_STEPS: dict[str, type[Media]] = {Pictures.noun: Pictures, Recordings.noun: Recordings, Texts.noun: Texts}


def learn_media(folder: FilePath, warn: Warn = warn_user) -> tuple[Media, pl.DataFrame]:
    """The table has `file`, `label`, and then the features or, for text files, `text`."""
    found = listing.files_under(folder, warn)
    kind = listing.main_kind(found, folder)
    files = listing.by_class_folder(listing.of_kind(found, kind, folder, warn), folder, warn)
    classes = sorted({file.label for file in files})
    _require_two(classes, kind, folder)
    step, skips = _STEPS[kind], Skips()
    headers = step._survey(files, skips)
    media = step._chosen(classes, headers)
    table = media._table(headers, skips, warn, labelled=True)
    media.classes = sorted(table["label"].unique())
    _require_two(media.classes, f"readable {kind}", folder)
    if lost := sorted(set(classes) - set(media.classes)):
        warn(f"no file could be read in {list_some(lost)}, so the model will never predict that")
    return media, table


def _require_two(classes: list[str], kind: str, folder: FilePath) -> None:
    if len(classes) < 2:
        raise InputError(
            f"{shown(folder)} has {kind} in only one class folder, {list_some(classes)}; "
            "a model needs two or more classes to tell apart"
        )
