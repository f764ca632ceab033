"""Saving and loading. A model file holds data only, so loading one runs none of its maker's code."""

import json
import os
import zipfile
from typing import Any

import fivefold
from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.data.files import FilePath, reading, replacing, shown
from fivefold.model.archive import MANIFEST, Archive, write_archive
from fivefold.model.codec import Decoder, Encoder, NewerError, learner_of

FORMAT_VERSION = 1


def save(model: Any, path: FilePath) -> None:
    """Write a trained model or a fitted estimator. An earlier file stays whole until the new one is complete."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"save takes a model and then a path, not a {type(path).__name__}")
    if not _is_whole(model):
        raise InputError(f"cannot save a {type(model).__name__}: only a trained model or one of fivefold's estimators")
    if learner_of(model) and not model.__sklearn_is_fitted__():
        raise InputError(f"this {type(model).__name__} is not fitted yet; call fit before save")
    encoder = Encoder()
    manifest = {
        "format": "fivefold",
        "version": FORMAT_VERSION,
        "written_by": fivefold.__version__,
        "content": encoder.encode(model),
    }
    with replacing(path) as file:
        write_archive(file, json.dumps(manifest, allow_nan=False).encode(), encoder.arrays)


def load(path: FilePath) -> Any:
    """Read what `save` wrote: a trained model or a fitted estimator."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes the path of a file, not a {type(path).__name__}")
    with reading(path) as file:
        try:
            return _content(Archive(file))
        except NewerError as what:
            raise InputError(f"{shown(path)} needs a newer fivefold: it holds {what}; upgrade to load it") from None
        except zipfile.BadZipFile:
            raise InputError(f"{shown(path)} is not a model file, or is damaged or cut short") from None
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # damage can surface as nearly any error, from a missing key to a wrong type
            reason = " ".join(str(error).split()) if isinstance(error, ValueError) else "its contents are malformed"
            raise InputError(f"{shown(path)} is damaged: {reason[:200]}; restore it or train again") from error


def _content(archive: Archive) -> Any:
    manifest = json.loads(bytes(archive.read(MANIFEST)))
    if manifest["format"] != "fivefold":
        raise zipfile.BadZipFile
    if manifest["version"] > FORMAT_VERSION:
        raise NewerError(f"version {manifest['version']} of the format")
    content = Decoder(archive.array).decode(manifest["content"])
    if not _is_whole(content) or (learner_of(content) and not content.__sklearn_is_fitted__()):
        raise ValueError("it holds no model")
    return content


def _is_whole(value: Any) -> bool:
    """Whether this is a model or an estimator, not some part of one."""
    return is_model(value) or learner_of(value) is not None


def is_model(value: Any) -> bool:
    """Whether a command could have made it. By kind, so that estimators need no polars."""
    return isinstance(value, Step) and value._kind.rpartition("_")[2] == "model"
