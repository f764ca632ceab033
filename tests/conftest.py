import os
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data kept beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def _store_of_the_tests(tmp_path_factory):
    """So that no test's model lands in the checkout, or in the developer's own store."""
    os.environ["FIVEFOLD_STORE"] = str(tmp_path_factory.mktemp("store"))
    os.environ.pop("FIVEFOLD_TOKEN", None)


def pytest_make_parametrize_id(val, argname):
    """Packed bytes hold the time, and the workers must agree on the tests' names."""
    return argname if isinstance(val, bytes) else None


def pytest_sessionfinish(session):
    """With FIVEFOLD_FAIL_ON_SKIP set, as in CI, a skipped test fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("FIVEFOLD_FAIL_ON_SKIP") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and FIVEFOLD_FAIL_ON_SKIP is set.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
