"""What MODEL means in a command: a file if there is one of that name, and otherwise a version in the store."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fivefold.core.errors import InputError
from fivefold.deploy.store.files import digest_of
from fivefold.deploy.store.names import is_reference, name_for, split_reference
from fivefold.deploy.store.store import Store, Version

if TYPE_CHECKING:
    from fivefold.model.special.base import SpecialModel
    from fivefold.model.trained import Model


class Located(NamedTuple):
    path: str
    store: Store | None = None
    version: Version | None = None

    @classmethod
    def of(cls, store: Store, version: Version) -> "Located":
        return cls(str(store._file_of(version)), store, version)

    def __str__(self) -> str:
        return str(self.version or self.path)

    @property
    def name(self) -> str:
        return self.version.name if self.version else name_for(self.path)

    @property
    def number(self) -> int | None:
        return self.version.version if self.version else None

    @property
    def digest(self) -> str:
        return self.version.digest if self.version else digest_of(self.path)

    def load_any(self) -> "Model | SpecialModel":
        from fivefold.model.file import is_model, load

        model = self.store._load(self.version) if self.store and self.version else load(self.path)
        if not is_model(model):
            kind = type(model).__name__
            raise InputError(f"{self.path!r} holds a {kind}, not a model from train; use fivefold.load in Python")
        return model

    def load(self) -> "Model":
        """A model of one class or one number."""
        return self.require_plain(self.load_any())

    def require_plain(self, model: "Model | SpecialModel") -> "Model":
        from fivefold.model.trained import Model

        if not isinstance(model, Model):
            raise InputError(
                f"{str(self)!r} is a model of {model.task}, and this needs one that predicts a class or a number; "
                "predict and serve take it"
            )
        return model


def locate(model: str, store: str | None) -> Located:
    """A folder is no model, and often has the name of the one that was trained on it."""
    is_folder = os.path.isdir(path := Path(model).expanduser())  # noqa: PTH112 (unlike Path's, it bears a long name)
    if not is_reference(model) or (os.path.exists(path) and not is_folder):  # noqa: PTH110
        return Located(model)
    found = Store(store)
    looks_like_a_file = is_folder or "." in model
    if looks_like_a_file and split_reference(model)[0] not in [version.name for version in found._current()]:
        return Located(model)
    return Located.of(found, found.find(model))
