"""Where a command saves its model: to a file, to the store, or to both."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fivefold.core.errors import InputError, warn_user
from fivefold.data.files import is_stream, require_writable
from fivefold.data.writing import names_a_table
from fivefold.deploy.store.names import checked_name, name_for
from fivefold.deploy.store.store import Store, Version
from fivefold.model.file import save

if TYPE_CHECKING:
    from fivefold.model.special.base import SpecialModel
    from fivefold.model.trained import Model


class Saved(NamedTuple):
    file: str | None = None
    version: Version | None = None

    def __str__(self) -> str:
        return ", and in the store as ".join(str(place) for place in self if place)

    @property
    def reference(self) -> str | None:
        """What another command takes as its model."""
        return self.file or (str(self.version) if self.version else None)

    def as_json(self) -> dict[str, Any]:
        stored = self.version
        return {"model": self.reference, "name": stored and stored.name, "version": stored and stored.version}


class Destination(NamedTuple):
    file: str | None
    store: Store | None
    name: str
    checkpoint: Path | None
    needs_store: bool  # if not, the file will do should the store fail

    @classmethod
    def of(
        cls, data: str, inputs: list[str], out: str | None, name: str | None, store: str | None, flag: str = "--out"
    ) -> "Destination":
        """Checked before the work starts. With no option, the model goes both beside the data and to the store."""
        needs_store, beside = name is not None or store is not None, _beside(data)
        name = name_for(beside if re.search("[*?]", data) else data) if name is None else checked_name(name)
        opened = Store(store) if needs_store or out is None else None
        is_barred = Path(beside).parent.is_dir() and not os.access(Path(beside).parent, os.W_OK)
        if opened and (needs_store or is_barred):
            opened._require_writable()
        if out is None and (needs_store or is_barred):
            return cls(None, opened, name, _checkpoint_for(f"{name}.ffm" if is_barred else beside), True)
        file = beside if out is None else out
        if Path(data).parent.is_dir():  # otherwise the absent data is the thing to report
            require_writable(file, inputs, flag)
        if names_a_table(file):
            raise InputError(f"{flag} {out!r} is named like a table, but it takes a model; end it in .ffm")
        return cls(file, opened, name, _checkpoint_for(file), needs_store)

    def save(self, model: "Model | SpecialModel") -> Saved:
        if self.file is not None:
            save(model, self.file)
        try:
            return Saved(self.file, self.store.add(model, self.name) if self.store else None)
        except InputError as error:
            if self.needs_store:
                raise InputError(f"{error}{f'; the model is saved as {self.file}' if self.file else ''}") from None
            warn_user(f"the model is not in the store: {error}")
            return Saved(self.file)


def _checkpoint_for(out: str) -> Path | None:
    """Hidden beside the model, unless that goes to a device or a pipe."""
    path = Path(out).expanduser()
    return None if is_stream(path) else path.with_name(f".{path.name[:60]}.search")


def _beside(data: str) -> str:
    path = Path("model" if data == "-" else data)
    while re.search("[*?]", str(path)) and not os.path.lexists(path):  # a glob's model goes by its folder
        path = path.parent
    if path.name in ("", "..") and (path := path.resolve()).name == "":
        path = Path("model")
    return str(path.parent / f"{Path(path.name.removesuffix('.gz')).stem}.ffm")
