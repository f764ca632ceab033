"""The kernel decorator and its cache. Most tests run a small package of their own in new processes."""

import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import NumbaValueError

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64s, Floats

SOURCES = {
    "constants.py": "OFFSET = 100\n",
    "leaf.py": """
from fivefold.core.kernel import inline
@inline
def factor():
    return 2
""",
    "callee.py": """
import leaf
from constants import OFFSET
from fivefold.core.kernel import subkernel
@subkernel
def scale(x: int) -> int:
    return leaf.factor() * x + OFFSET
""",
    "caller.py": """
from callee import scale
from fivefold.core.kernel import kernel
@kernel
def first(x: int) -> int:
    return scale(x)
@kernel
def second(x: int) -> int:
    return -scale(x)
""",
}


@pytest.fixture
def run(tmp_path):
    """Run the package; gives the result and the lines on standard error."""
    for name, source in SOURCES.items():
        (tmp_path / name).write_text(source)

    def run(**settings):
        inherited = {name: value for name, value in os.environ.items() if not name.endswith("CACHE_DIR")}
        home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
        program = "import caller; assert caller.first(1) == -caller.second(1); print(caller.first(1))"
        done = subprocess.run(
            [sys.executable, "-B", "-c", program],
            cwd=tmp_path,
            env=inherited | home | settings,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return int(done.stdout), done.stderr.splitlines()

    return run


def test_only_the_first_run_compiles_and_it_says_so_once(run):
    result, (line,) = run()
    assert result == 102 and "compiling" in line and "fivefold warmup" in line
    assert run() == (102, [])


def test_edits_in_other_files_are_noticed_and_replace_the_old_code(run, tmp_path):
    run()
    for name, old, new, expected in [
        ("leaf.py", "2", "3", 103),
        ("constants.py", "100", "200", 203),
        ("callee.py", "+", "-", -197),
    ]:
        (tmp_path / name).write_text(SOURCES[name].replace(old, new))
        assert run()[0] == expected
    assert len(list(tmp_path.rglob("*.kernel*"))) == 2


def test_damaged_files_are_compiled_again(run, tmp_path):
    run()
    cut, flipped = tmp_path.rglob("*.kernel")
    cut.write_bytes(cut.read_bytes()[:10])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    assert run()[0] == 102
    assert flipped.read_bytes() != content
    assert run() == (102, [])


def test_an_unwritable_package_uses_the_users_cache(run, tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the folder's place stops even root
    assert len(run()[1]) == 1 and len(list((tmp_path / "home").rglob("*.kernel"))) == 2
    assert run() == (102, [])


def test_with_nowhere_to_write_it_runs_and_names_the_remedy(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    result, (_, advice) = run()
    assert result == 102 and "FIVEFOLD_CACHE_DIR" in advice
    assert len(run(FIVEFOLD_CACHE_DIR=str(tmp_path / "chosen"))[1]) == 1
    assert len(list((tmp_path / "chosen").iterdir())) == 2


def test_another_processor_has_files_of_its_own(run, tmp_path):
    run()
    assert run(NUMBA_CPU_NAME="generic")[0] == 102
    assert len(list(tmp_path.rglob("*.kernel"))) == 4


class Scaled(NamedTuple):
    values: Floats
    factor: float


def last_scaled(scaled: Scaled, others: Float64s) -> float:
    return scaled.values[len(scaled.values) - 1] * scaled.factor / others[0]


def test_one_signature_a_dtype_whatever_the_flags_and_scalars():
    compiled, values = kernel(last_scaled), np.arange(4.0)
    read_only = np.frombuffer(values.tobytes())
    for array, factor in ((values, 2.0), (read_only, 2), (values[1:], np.float32(2))):
        assert compiled(Scaled(array, factor), read_only[1:]) == 6
    assert len(compiled._machine_code) == 1
    assert compiled(Scaled(values.astype(np.float32), 2.0), values) == np.inf
    assert len(compiled._machine_code) == len(compiled.signatures) == 2


@pytest.mark.parametrize("wrong", [np.ones(4, int), np.ones(8)[::2], np.ones((2, 2)), np.ones(4, ">f8")], ids=repr)
def test_an_array_that_would_be_misread_is_refused(wrong):
    for arguments in ((Scaled(wrong, 1.0), np.ones(1)), (Scaled(np.ones(1), 1.0), wrong)):
        with pytest.raises((TypeError, NumbaValueError)):
            kernel(last_scaled)(*arguments)
