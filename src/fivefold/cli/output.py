"""Results go to standard output, all else to standard error. Plain text only, so that no name is read as markup."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from fivefold.core.errors import FivefoldWarning, InputError

if TYPE_CHECKING:
    from fivefold.deploy.locating import Located

warnings_said: list[str] = []  # during this command, for its JSON


@contextmanager
def standard_streams() -> Iterator[None]:
    """Either may be closed from the start, or fail later. Neither must then disturb the other, or the exit status."""
    with ExitStack() as stack:
        for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
            if stream is None:
                stack.enter_context(redirect(stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))))
        try:
            yield
        finally:
            for stream in (sys.stdout, sys.stderr):
                try:
                    stream.flush()
                except OSError:  # Python would try again at exit, complain, and end with 120
                    with Path(os.devnull).open("wb") as nowhere:
                        os.dup2(nowhere.fileno(), stream.fileno())


def say(message: str) -> None:
    with suppress(OSError):  # nobody reading the progress is no reason to lose the work
        print(message, file=sys.stderr, flush=True)


class _Progress(logging.Handler):
    """Holds back what was read until there is more to say, so that a refusal is the only line."""

    def __init__(self) -> None:
        super().__init__()
        self._held: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._held.append(record.getMessage())
        if not record.name.startswith("fivefold.data"):
            self.release_held()

    def release_held(self) -> None:
        while self._held:
            say(self._held.pop(0))

    def show_warning(self, message: Warning | str, category: type[Warning], *_: Any) -> None:
        warnings_said.append(str(message))
        self._held.append(f"warning: {message}")


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    logger, progress = logging.getLogger("fivefold"), _Progress()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(progress)
    warnings_said.clear()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FivefoldWarning)
            warnings.showwarning = progress.show_warning  # type: ignore[assignment]
            yield
        progress.release_held()
    finally:
        logger.removeHandler(progress)
        logger.setLevel(level)


def release_messages() -> None:
    """Say what was held back, now that no refusal can follow."""
    for handler in logging.getLogger("fivefold").handlers:
        if isinstance(handler, _Progress):
            handler.release_held()


def print_bytes(content: bytes) -> None:
    if not hasattr(sys.stdout, "buffer"):  # a notebook's, or a program's own
        sys.stdout.write(content.decode(sys.stdout.encoding or "utf-8", "replace"))
        return
    try:
        unwritten = memoryview(content)
        while unwritten:  # an unbuffered stream may take only part
            unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write to standard output: {error.strerror}") from None


def print_lines(*lines: str) -> None:
    print_bytes("".join(f"{line}\n" for line in lines).encode(sys.stdout.encoding or "utf-8", "backslashreplace"))


def print_json(result: dict[str, Any]) -> None:
    text = json.dumps(result, ensure_ascii=False, allow_nan=False, indent=2)
    print_bytes(f"{text}\n".encode(errors="backslashreplace"))


def print_json_of(model: "Located", result: dict[str, Any]) -> None:
    """The result of a command that was given a model."""
    print_json({"model": model.name, "version": model.number, **result, "warnings": warnings_said})


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Columns line up in a terminal, where a Chinese character takes two places."""
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    return ["  " + "  ".join(map(set_cell_size, row, widths)).rstrip() for row in (header, *rows)]


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:#.4g}".rstrip(".")
