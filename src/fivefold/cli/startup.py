"""Importing for `train`, whose deadline counts the imports too."""

import gc
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# scikit-learn imports these as it loads, and uses neither for our estimators. They are half of its time.
_UNUSED = ("scipy.stats", "pandas")


class _Deferred(ModuleType):
    """Stands for a module, and imports it if anything of it is used after all."""

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(import_module(self.__name__), name)

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]


def import_the_search() -> None:
    if "sklearn" in sys.modules:
        return
    stand_ins = [_Deferred(name) for name in _UNUSED if name not in sys.modules]
    sys.modules.update({module.__name__: module for module in stand_ins})
    gc.disable()  # imports make many objects and no garbage
    try:
        import_module("fivefold.search.training")
    finally:
        for module in stand_ins:
            module.withdraw()
        gc.freeze()
        gc.enable()
