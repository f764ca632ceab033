"""Which models a worker serves. It follows the store, and swaps a version in only once that is loaded and warm."""

import copy
import logging
import time

from fivefold.core.errors import InputError
from fivefold.deploy.locating import Located, locate
from fivefold.deploy.server.served import Served
from fivefold.deploy.server.settings import Settings
from fivefold.deploy.server.special import SpecialServed
from fivefold.deploy.store.names import split_reference
from fivefold.deploy.store.store import Store
from fivefold.model.trained import Model

_log = logging.getLogger(__name__)

_SECONDS_TO_RETRY = 5


class Roster:
    def __init__(self, settings: Settings) -> None:
        self.store = Store(settings.store)
        self.served: dict[str, Served | SpecialServed] = {}  # replaced whole, so that a request sees one state
        self.failures: dict[str, str] = {}  # by name, why the version that should serve does not
        self._tried: dict[str, float] = {}  # when each version last failed
        self._followed: set[str] | None = set() if settings.models else None  # None for every name
        for given in settings.models:
            found = locate(given, settings.store)
            if found.name in self.served:
                raise InputError(f"two of these models would be served as {found.name!r}; leave one out, or rename it")
            self.served[found.name] = _served(found)
            if self._followed is not None and found.version and split_reference(given)[1] is None:
                self._followed.add(found.name)
        if not settings.models:
            self.refresh()
        if not self.served:
            absence = f"there is no model in the store {settings.store!r}; train one, or name a model file"
            raise InputError(next(iter(self.failures.values()), absence))

    def refresh(self) -> None:
        if self._followed == set():
            return
        wanted = {
            one.name: one for one in self.store._current() if self._followed is None or one.name in self._followed
        }
        for name, version in wanted.items():
            current = self.served[name].located.version if name in self.served else None
            if current and (current.version, current.digest) == (version.version, version.digest):
                self.failures.pop(name, None)
            elif time.monotonic() >= self._tried.get(str(version), 0):
                self._swap_in(Located.of(self.store, version))
        gone = (self._followed or self.served.keys()) - wanted.keys()
        if gone & self.served.keys() and self.store._index.path.exists():  # a lost disk removes nothing
            self.served = {name: served for name, served in self.served.items() if name not in gone}

    def _swap_in(self, found: Located) -> None:
        try:
            served = _served(found)
        except Exception as error:  # whatever is wrong with one version, the others must go on serving
            self._tried[str(found)] = time.monotonic() + _SECONDS_TO_RETRY
            if self.served and self.failures.get(found.name) != str(error):
                _log.warning(f"warning: cannot serve {found}: {error}")
            self.failures[found.name] = str(error)
        else:
            if found.name in self.served:
                _log.info(f"Now serving {found}")
            self.served = self.served | {found.name: served}
            self.failures.pop(found.name, None)


def _served(found: Located) -> Served | SpecialServed:
    # A loaded model's arrays are mapped, so `cp` onto its file would change them. The store's files never change.
    model = found.load_any() if found.version else copy.deepcopy(found.load_any())
    return Served(found, model) if isinstance(model, Model) else SpecialServed(found, model)
