"""The course map names real things, in their real places, and leaves no estimator out."""

import inspect
import re
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import pytest

import fivefold
from fivefold.base import catalog

from .pages import ROOT

_PACKAGE = Path(fivefold.__file__).parent


class Topic(NamedTuple):
    english: str
    chinese: str
    names: list[str]
    sources: list[str]
    examples: list[str]


def _topics():
    for line in (ROOT / "docs/course.md").read_text("utf-8").splitlines():
        if line.startswith("| ") and not line.startswith("| topic |"):
            english, chinese, names, *links = (cell.strip() for cell in line.strip("|").split("|"))
            yield Topic(
                english, chinese, re.findall("`(.+?)`", names), *(re.findall(r"\(\.\./(.+?)\)", cell) for cell in links)
            )


TOPICS = list(_topics())


def _file_that_defines(name):
    thing = inspect.unwrap(reduce(getattr, name.split("."), fivefold))
    return f"src/fivefold/{Path(inspect.getfile(thing)).relative_to(_PACKAGE).as_posix()}"


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.english.partition(":")[0])
def test_a_topic_has_its_term_its_source_and_an_example_that_uses_it(topic):
    assert re.search("[一-鿿]", topic.chinese) and topic.names
    assert topic.sources == list(dict.fromkeys(map(_file_that_defines, topic.names)))
    code = "".join((ROOT / example).read_text("utf-8") for example in topic.examples)
    assert not [name for name in topic.names if not re.search(rf"\.{name.split('.')[-1]}\b", code)]


def test_every_estimator_and_every_chart_is_on_the_map():
    wanted = {learner.estimator for learner in catalog.learners()} | {f"plot.{name}" for name in fivefold.plot.__all__}
    wanted |= {f"metrics.{name}" for name in fivefold.metrics.__all__ if name.endswith("_loss")}
    assert not wanted - {name for topic in TOPICS for name in topic.names}


def test_every_example_is_on_the_map():
    scripts = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("examples/*.py")} - {"examples/sample_files.py"}
    assert scripts == {example for topic in TOPICS for example in topic.examples}
