"""The process that tries the inputs, and which one of them may kill."""

import argparse
import faulthandler
import gc
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import NoReturn

import atheris  # type: ignore[import-untyped]

from fivefold.core.errors import FivefoldWarning, InputError
from fuzz.folder import Folder, Tally
from fuzz.targets import TARGETS, Target

_HANG_SECONDS = 15
_MOST_MEMORY = 4 * 2**30  # of addresses, of which the libraries take about a quarter
# libFuzzer's own limits go by the wall clock, and end the run. Its signal handlers would hide Python's stack.
_FLAGS = ["-timeout=10000000", "-rss_limit_mb=0", "-report_slow_units=100000", "-max_len=4096", "-reload=0"] + [
    f"-handle_{name}=0" for name in ("segv", "bus", "abrt", "ill", "fpe")
]


class Hang(BaseException):
    """Not an `Exception`, which the parser might catch."""


def _interrupt(*_: object) -> NoReturn:
    raise Hang


def _set_alarms(seconds: float) -> None:
    """The first interrupts Python. The second kills the process, for a hang in compiled code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_VIRTUAL, 2 * seconds)


def failure_of(target: Target, data: bytes) -> BaseException | None:
    _set_alarms(_HANG_SECONDS)
    try:
        target.read(data)
    except InputError as refusal:
        return refusal if "\n" in str(refusal) else None
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in polars is no Exception
        return error
    finally:
        _set_alarms(0)
    return None


def fault_of(error: BaseException) -> str:
    """Its type, and the last line of ours that it came through."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = ([frame for frame in frames if "/fivefold/" in frame.filename] or frames)[-1]
    return f"{type(error).__name__} at {frame.filename.rpartition('/fivefold/')[2]}:{frame.lineno}"


def fuzz(target: Target, folder: Folder, until: float) -> None:
    for number, seed in enumerate(target.seeds):
        with suppress(InputError):
            target.read(seed)  # with no alarm, since kernels compile
        (folder.corpus / f"seed-{number}").write_bytes(seed)
    for function in gc.get_objects():
        if type(function) is FunctionType and target.guides.search(f"{function.__module__}:{function.__name__}"):
            atheris.instrument_func(function)
    dictionary = folder.path / "dictionary"
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in target.words)
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
    inputs, seconds = folder.tally()
    start = time.process_time() - seconds
    current = os.open(folder.current, os.O_WRONLY | os.O_CREAT)

    def attempt(data: bytes) -> None:
        nonlocal inputs, seconds
        os.ftruncate(current, os.pwrite(current, data, 0))
        if error := failure_of(target, data):
            folder.keep(fault_of(error), data, "".join(traceback.format_exception(error)))
        inputs += 1
        if (now := time.process_time() - start) > seconds + 1:
            folder.note(Tally(inputs, seconds := now))
            if now >= until:
                os._exit(0)  # libFuzzer takes an exception for a finding

    flags = [*_FLAGS, *[f"-dict={dictionary}"] * bool(target.words), str(folder.corpus)]
    atheris.Setup([sys.argv[0], *flags], attempt, **({"custom_mutator": target.mutate} if target.mutate else {}))
    atheris.Fuzz()


def replay(target: Target, folder: Folder) -> None:
    """Those findings that an earlier worker has not tried. If one kills this worker, its parent ends the line."""
    tried = {line.partition("\t")[0] for line in folder.replayed.read_text().splitlines()}
    with folder.replayed.open("a", errors="backslashreplace") as results:
        for path in folder.findings():
            if path.name not in tried:
                print(path.name, end="\t", file=results, flush=True)
                error = failure_of(target, path.read_bytes())
                print(f"{fault_of(error)}: {str(error)[:100]!r}" if error else "", file=results)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--until", type=float, help="the seconds in the tally at which to stop; else replay")
    arguments = parser.parse_args()
    folder = Folder(arguments.folder)
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPROF, _interrupt)
    warnings.simplefilter("ignore", FivefoldWarning)
    with folder.last_words.open("w") as last_words:
        faulthandler.enable(last_words)
        faulthandler.register(signal.SIGVTALRM, last_words, chain=True)
        target = TARGETS[folder.path.name](folder.path)
        replay(target, folder) if arguments.until is None else fuzz(target, folder, arguments.until)


if __name__ == "__main__":
    main()
