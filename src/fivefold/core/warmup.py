"""Compiling every kernel ahead."""

import pkgutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from fivefold.core.kernel import Kernel, entry_points
from fivefold.core.threads import usable_cores


def compile_all(progress: Callable[[str, int, int], None]) -> None:
    """Compile or load every kernel of the package, calling `progress(name, done, total)` before each."""
    with _second_compiler():
        variants = _every_variant()
        for done, (entry, variant) in enumerate(variants):
            progress(entry.function.__name__, done, len(variants))
            entry.machine_code(variant)


def _every_variant() -> list[tuple[Kernel, int]]:
    root = Path(__file__).parents[1]
    for package in ("core", "engines", "metrics", "learners"):
        for module in pkgutil.walk_packages([str(root / package)], f"fivefold.{package}."):
            import_module(module.name)
    ours = [entry for entry in entry_points if entry.__module__.startswith("fivefold.")]
    return [(entry, variant) for entry in ours for variant in range(len(entry.signatures))]


@contextmanager
def _second_compiler() -> Iterator[None]:
    """Numba compiles on one thread. So another process fills the cache from the end of the list, and the two meet."""
    if usable_cores() == 1:
        yield
        return
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    for last, its_variant in reversed(_every_variant()):
        last.machine_code(its_variant)
