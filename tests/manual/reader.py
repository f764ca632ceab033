"""A reader who follows one page from top to bottom, in the current folder.

| a block of | is |
|---|---|
| `sh` | run, a line at a time; a line must exit with 0, or as its comment says ("exits with 3") |
| `console` | the same for each line after `$ `, and the lines below it are its output |
| `python` | run, with the names of the page's earlier blocks |
| `text`, `json` | the output of what ran last |
| any of those or `toml` or `yaml`, under `<!-- file: NAME -->` | written to that name |

Only what a real reader would also have to change is changed: the addresses of servers, and a prediction's id.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
import yaml

from fivefold.cli import main

from .elsewhere import is_checked_instead

_SERVER, _SCHEDULER_HOST, _SCHEDULER = "localhost:8000", "10.0.0.5", "10.0.0.5:8786"
_PREDICTION_ID = r'(?<="id": ")[0-9a-f]{12}-\d+|(?<="id":")[0-9a-f]{12}-\d+'
_NO_PUBLIC_DASHBOARD = ["--dashboard-address", "127.0.0.1:0"]
_PARSERS = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load, "text": str}
_PATIENCE = 300  # seconds; a hang should fail, not stall the run


class Reader:
    def __init__(self, capfd):
        self._capfd, self._output, self._names = capfd, "", {"__name__": "__main__"}
        self._running, self._addresses, self._prediction_id = {}, {}, None

    def follow(self, block):
        if block.file is not None and block.language in _PARSERS:
            _PARSERS[block.language](block.text)
            Path(Path(block.file).name).write_text(block.text, "utf-8")
        elif block.language == "python":
            script = Path(f"line_{block.line}.py").resolve()  # a real file, for tracebacks and for Numba
            script.write_text(source := self._localised(block.text), "utf-8")
            exec(compile(source, script, "exec"), self._names)
            self._read_output()
        elif block.language == "sh":
            for command in block.text.replace("\\\n", "").splitlines():
                self._type(command)
        elif block.language == "console":
            before, *exchanges = re.split(r"^\$ ", block.text.replace("\\\n", ""), flags=re.MULTILINE)
            assert not before, "a console block starts with a command"
            for command, _, shown in (exchange.partition("\n") for exchange in exchanges):
                self._type(command)
                require_lines(shown, self._output)
        elif block.language == "text":
            require_lines(block.text, self._output)
        elif block.language == "json":
            require_shape(json.loads(block.text), json.loads(self._output))
        else:
            raise AssertionError(f"no test can follow a block of {block.language!r}; see tests/manual/reader.py")

    def close(self):
        for name in reversed(list(self._running)):
            self._stop(name)

    def _type(self, command):
        words = shlex.split(command, comments=True)
        if not words or is_checked_instead(command):
            return
        match words:
            case ["cd", folder]:
                os.chdir(folder)
            case ["fivefold", "serve", *_]:
                self._addresses[_SERVER] = self._start("server", [*words, "--port", "0"], r"at http://(\S+)/")
            case ["dask", "scheduler", "--host", host] if host == _SCHEDULER_HOST:
                words = ["dask", "scheduler", "--host", "127.0.0.1", "--port", "0", *_NO_PUBLIC_DASHBOARD]
                self._addresses[_SCHEDULER] = self._start("scheduler", words, r"Scheduler at: +tcp://(\S+)\s")
            case ["dask", "worker", *_]:
                words = shlex.split(self._localised(command), comments=True)
                self._start("worker", [*words, "--host", "127.0.0.1", *_NO_PUBLIC_DASHBOARD], "(Registered) to")
            case _:
                status = self._run(self._localised(command))
                expected = re.search(r"#.*exits with (\d+)", command)
                assert status == (int(expected[1]) if expected else 0), f"{command}\n{self._output}"

    def _run(self, command):
        words = shlex.split(command, comments=True)
        assert words[0] in ("fivefold", "python", "curl", "head"), f"no test can run {command!r}"
        if words[0] == "curl":
            if not shutil.which("curl"):
                pytest.skip("curl is absent")
            assert any(word.startswith(f"{self._addresses[_SERVER]}/") for word in words), "curl goes elsewhere"
            command = command.replace("curl", "curl --no-progress-meter --fail-with-body --noproxy '*'", 1)
        if words[0] == "fivefold" and not re.search(r"[|&<>;$]", command.partition(" #")[0]):
            status = main(words[1:])  # here, since starting a process takes longer than most commands do
        else:
            status = subprocess.run(["bash", "-o", "pipefail", "-c", command], timeout=_PATIENCE).returncode
        self._read_output()
        return status

    def _read_output(self):
        self._output = "".join(self._capfd.readouterr())
        if given := re.search(_PREDICTION_ID, self._output):
            self._prediction_id = given[0]

    def _localised(self, text):
        """With the addresses of the page's own servers. It may speak to no others."""
        for written, real in self._addresses.items():
            text = text.replace(written, real)
        for address in re.findall(r"(?<=://)[^/\s\"']+|(?:localhost|\d+\.\d+\.\d+\.\d+):\d+", text):
            assert address in self._addresses.values(), f"the page has started nothing at {address}"
        return re.sub(_PREDICTION_ID, lambda written: self._prediction_id or written[0], text)

    def _start(self, name, words, ready):
        """As if in another terminal, in place of an earlier one of that name. Gives what `ready` captures."""
        self._stop(name)
        log = Path(f"{name}.log")
        with log.open("wb") as file:
            self._running[name] = process = subprocess.Popen([sys.executable, "-m", *words], stdout=file, stderr=file)
        end = time.monotonic() + _PATIENCE
        while not (found := re.search(ready, said := log.read_text("utf-8"))):
            assert process.poll() is None and time.monotonic() < end, said
            time.sleep(0.05)
        self._output = said
        return found[1]

    def _stop(self, name):
        if process := self._running.pop(name, None):
            process.terminate()
            try:
                process.wait(_PATIENCE)
            finally:
                process.kill()


def _stable(line):
    """Figures move with the processor, and spaces with the figures."""
    return re.sub(r"#( #)+", "#", " ".join(re.sub(r"[-+~]?\d[\d.]*(,\d{3})*(e-?\d+)?%?|[▁-█]+", "#", line).split()))


def require_lines(shown, printed):
    """Each line shown was printed, but for its figures. `...` stands for the rest of a line, or for other lines."""
    real = [_stable(line) for line in printed.splitlines()]
    for line in filter(str.strip, shown.splitlines()):
        start = _stable(line.removesuffix("..."))
        is_there = any(one.startswith(start) for one in real) if line.endswith("...") else start in real
        assert is_there, f"{line!r} is not in the output:\n{printed}"


def require_shape(shown, real):
    """The same keys and types, as far as they are shown."""
    assert type(shown) is type(real), f"{shown!r} is unlike {real!r}"
    if isinstance(shown, dict):
        for key, value in shown.items():
            assert key in real, f"{key!r} is not in {real!r}"
            require_shape(value, real[key])
    elif isinstance(shown, list):
        assert bool(shown) == bool(real), f"{shown!r} is unlike {real!r}"
        for pair in zip(shown, real, strict=False):
            require_shape(*pair)
