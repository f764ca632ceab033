"""Finding the model that a command names."""

from typing import TYPE_CHECKING

from fivefold.core.errors import InputError

if TYPE_CHECKING:
    from fivefold.model.trained import Model


def open_model(path: str) -> "Model":
    from fivefold.model.file import load
    from fivefold.model.trained import Model

    model = load(path)
    if not isinstance(model, Model):
        raise InputError(
            f"{path!r} holds a {type(model).__name__}, not a model from train; use fivefold.load in Python"
        )
    return model
