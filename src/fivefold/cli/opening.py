"""Finding the model that a command names."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fivefold.model.trained import Model


def open_model(model: str, store: str | None) -> "Model":
    from fivefold.deploy.locating import locate

    return locate(model, store).load()
