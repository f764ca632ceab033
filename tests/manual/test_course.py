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
_LINK = r"\(\.\./(.+?)\)"


class Topic(NamedTuple):
    english: str
    chinese: str
    sources: dict[str, str]  # by name
    examples: list[str]


def _topics():
    for line in (ROOT / "docs/course.md").read_text("utf-8").splitlines():
        if line.startswith("| ") and not line.startswith("| topic |"):
            terms, places, examples = (cell.strip() for cell in line.strip("|").split("|"))
            sources = {
                name: re.search(_LINK, place)[1]
                for place in places.split("<br>")
                for name in re.findall("`(.+?)`", place)
            }
            yield Topic(*terms.split("<br>"), sources, re.findall(_LINK, examples))


TOPICS = list(_topics())


def _file_that_defines(name):
    thing = inspect.unwrap(reduce(getattr, name.split("."), fivefold))
    return f"src/fivefold/{Path(inspect.getfile(thing)).relative_to(_PACKAGE).as_posix()}"


@pytest.mark.parametrize("topic", TOPICS, ids=lambda topic: topic.english.partition(":")[0])
def test_a_topic_has_its_term_its_source_and_an_example_that_uses_it(topic):
    assert re.search("[一-鿿]", topic.chinese) and topic.sources
    assert topic.sources == {name: _file_that_defines(name) for name in topic.sources}
    code = "".join((ROOT / example).read_text("utf-8") for example in topic.examples)
    assert not [name for name in topic.sources if not re.search(rf"\.{name.split('.')[-1]}\b", code)]


def test_every_estimator_and_every_chart_is_on_the_map():
    wanted = {learner.estimator for learner in catalog.learners()} | {f"plot.{name}" for name in fivefold.plot.__all__}
    wanted |= {f"metrics.{name}" for name in fivefold.metrics.__all__ if name.endswith("_loss")}
    assert not wanted - {name for topic in TOPICS for name in topic.sources}


def test_every_example_is_on_the_map():
    scripts = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("examples/*.py")} - {"examples/sample_files.py"}
    assert scripts == {example for topic in TOPICS for example in topic.examples}
