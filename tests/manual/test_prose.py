"""What the pages say outside their blocks: commands, options and names in inline code; and that the READMEs agree."""

import re
import shlex
from functools import reduce

import pytest
from cyclopts import MissingArgumentError

import fivefold
from fivefold.cli import _app

from .elsewhere import is_checked_instead
from .pages import PAGES, ROOT, blocks, inline_code, name_of

_APP = _app()
_EVERY_APP_TAKES = {"--help", "-h", "--version"}


def _options(app):
    arguments = app.assemble_argument_collection() if app.default_command else ()
    own = {name for argument in arguments for name in argument.names}
    return own.union(*(_options(app[name]) for name in app if name not in _EVERY_APP_TAKES))


_OPTIONS = _options(_APP) | _EVERY_APP_TAKES


def require_parses(command):
    """Prose may stop short of the data or of a value, as in "`train --models knn`"."""
    words = shlex.split(command)
    assert words[0] in _APP, f"{command!r} is no command"
    try:
        _APP.parse_args(words)
    except MissingArgumentError:
        assert {word for word in words if word.startswith("--")} <= _options(_APP[words[0]]), command


def check(code):
    first, _, rest = code.partition(" ")
    if first == "fivefold" and rest:
        require_parses(rest)
    elif rest.startswith("--") and first in _APP:
        require_parses(code)
    elif re.match("--[a-z]", code):
        assert set(re.findall(r"--[\w-]+", code)) <= _OPTIONS, f"no command takes {code}"
    elif name := re.match(r"(?:ff|fivefold)\.([A-Za-z][\w.]*)", code):
        reduce(getattr, name[1].split("."), fivefold)
    elif first in ("pip", "make", "python") and rest and not is_checked_instead(code):
        assert (ROOT / rest.split()[0]).is_file(), f"{code} names no script"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_inline_commands_parse_and_names_exist(page):
    for code in inline_code(page.read_text("utf-8")):
        check(code)


@pytest.mark.parametrize(
    "code",
    ["fivefold learn", "fivefold train --model knn", "train --tim 3", "--absent", "ff.plot.absent", "python absent.py"],
)
def test_wrong_inline_code_fails(code):
    with pytest.raises(Exception, match=r"learn|--model|--tim|absent"):
        check(code)


def test_the_two_readmes_have_the_same_commands_and_figures():
    def facts(name):
        markdown = (ROOT / name).read_text("utf-8")
        code = [re.sub(r" *#.*", "", block.text) for block in blocks(markdown)]
        last_cells = re.findall(r"^\|.*\| ([\d.; ]+) \|$", markdown, flags=re.MULTILINE)
        return code, last_cells, sorted(re.findall(r"\]\((docs/[^)]+)\)", markdown))

    assert facts("README.md") == facts("README.zh.md")


def test_the_settings_for_tls_are_those_that_dask_reads():
    """The page's cluster runs without them, since they need certificates."""
    import dask
    import distributed
    import yaml

    (settings,) = [block for block in blocks((ROOT / "docs/cluster.md").read_text("utf-8")) if block.file]
    with dask.config.set(dask.config.merge(dask.config.config, yaml.safe_load(settings.text))):
        security = distributed.Security()
    assert security.require_encryption
    for role in ("scheduler", "worker", "client"):
        assert all(security.get_tls_config_for_role(role)[part] for part in ("ca_file", "cert", "key"))
