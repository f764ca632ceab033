"""The errors and warnings that users meet."""

import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar

Warn = Callable[[str], None]  # takes a warning for the user

# If set, it takes the warnings instead. Unlike `warnings.catch_warnings`, it is each thread's own.
warnings_kept: ContextVar[list[str] | None] = ContextVar("warnings_kept", default=None)


class InputError(ValueError):
    """Bad input or usage. The message is one line: what, where, and what to do."""


class FivefoldWarning(UserWarning):
    """The work went on, but the user should know something about the result."""


def warn_user(message: str, category: type[Warning] = FivefoldWarning) -> None:
    """Warn at the caller's own line, however deep in fivefold the matter came up."""
    if (kept := warnings_kept.get()) is not None:
        kept.append(message)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and (frame.f_globals.get("__package__") or "").partition(".")[0] == "fivefold":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
