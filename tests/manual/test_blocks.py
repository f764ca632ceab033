"""Every block of every page is followed as written, among the files of `examples/sample_files.py`."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fivefold.search.request import Request

from .pages import PAGES, ROOT, blocks, name_of
from .reader import Reader

_TRIALS = 3


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    subprocess.run([sys.executable, ROOT / "examples/sample_files.py", folder], check=True, capture_output=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.fixture
def short_searches(monkeypatch):
    """A search that only its time would end keeps that deadline, and also ends after a few trials."""
    check = Request.__post_init__

    def check_and_cap(request):
        check(request)
        if request.trials is None and request.grid is None:
            request.time, request.trials = request.seconds, _TRIALS

    monkeypatch.setattr(Request, "__post_init__", check_and_cap)


@pytest.fixture
def follow(samples, short_searches, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(shutil.copytree(samples, tmp_path / "reader"))
    monkeypatch.delenv("FIVEFOLD_STORE")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def follow(markdown):
        with closing(Reader(capfd)) as reader:
            for block in blocks(markdown):
                try:
                    reader.follow(block)
                except Exception as error:
                    error.add_note(f"in the block at line {block.line} of the page")
                    raise

    return follow


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")  # about the sample data, such as its id column
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page.read_text("utf-8"))], ids=name_of)
def test_a_page_works_as_written(page, follow):
    if "import onnxruntime" in page.read_text("utf-8"):
        pytest.importorskip("onnxruntime")
    follow(page.read_text("utf-8"))


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```ruby\nputs 1\n```", "a block of 'ruby'"),
        ("```\nfivefold algorithms\n```", "a block of ''"),
        ("    fivefold algorithms", "a block of ''"),
        ("- a list\n\n  ```sh\n  fivefold profile absent.csv\n  ```", "absent.csv"),
        ("```sh\nfivefold profile iris  # exits with 3\n```", "exits with 3"),
        ("```console\n$ fivefold profile iris\n150 rows, 5 cabbages\n```", "is not in the output"),
        ('```python\nprint(\'{"a": 1}\')\n```\n```json\n{"b": 1}\n```', "'b' is not in"),
        ('```sh\npip install ".[absent]"\n```', "names no extra"),
        ("```sh\nmake absent\n```", "absent"),
        ("```python\nprint('tcp://10.0.0.5:8786')\n```", "has started nothing"),
    ],
    ids=lambda text: re.sub(r"\W+", " ", text)[:30],
)
def test_a_wrong_page_fails(markdown, complaint, follow):
    with pytest.raises(AssertionError, match=complaint):
        follow(markdown)
