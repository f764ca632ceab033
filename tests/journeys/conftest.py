import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def command():
    """The installed script."""
    return str(Path(sys.executable).with_name("fivefold"))


@pytest.fixture
def fivefold(command, tmp_path):
    """Run the command in the test's folder, and require its exit status."""

    def run(*arguments, status=0, **environment):
        result = subprocess.run(
            [command, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
            timeout=300,  # a hang should fail, not stall the run
        )
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result

    return run
