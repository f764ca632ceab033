"""The few commands of the manual that cannot run inside the tests, each with its reason and the nearest real check."""

import re
import shlex
import subprocess
import tomllib

from .pages import ROOT


def _pip_install(*requirements):
    """It would change the environment under the tests. So: each extra exists, and the tests use any other package."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    tested = {re.split(r"[\[<>=]", requirement)[0] for requirement in extras["test"]}
    for requirement in requirements:
        if ours := re.fullmatch(r"\.(?:\[(.+)\])?", requirement):
            assert not ours[1] or set(ours[1].split(",")) <= set(extras), f"{requirement} names no extra"
        elif requirement.startswith("--"):
            assert requirement in (ROOT / "Makefile").read_text("utf-8").split(), f"make never gives pip {requirement}"
        else:
            assert requirement in tested, f"the tests do not install {requirement}"


def _make(*arguments):
    """Each target installs packages, and `make test` would call itself. So: make knows a recipe for it."""
    planned = subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, capture_output=True, text=True)
    assert planned.returncode == 0 and "bin/" in planned.stdout, planned.stdout + planned.stderr


def _benchmark(module, *_):
    """These and the fuzzer take many minutes, and need packages of their own. So: the module is there to run."""
    path = ROOT / module.replace(".", "/")
    assert path.with_suffix(".py").is_file() or (path / "__main__.py").is_file(), f"there is no {module}"


def is_checked_instead(command):
    """Whether it is one of these; if so, its check has passed."""
    match shlex.split(command, comments=True):
        case ["pip", "install", *requirements]:
            _pip_install(*requirements)
        case ["make", *arguments] if arguments:
            _make(*arguments)
        case ["python", "-m", module, *arguments] if module.split(".")[0] in ("benchmarks", "fuzz"):
            _benchmark(module, *arguments)
        case _:
            return False
    return True
