"""The manual's reference, as Markdown: each command's own help, and the docstring of each public name."""

import inspect
import io
import os
import re
import shutil
from contextlib import redirect_stdout
from functools import cached_property
from itertools import groupby

import fivefold
from fivefold.base import catalog
from fivefold.cli import _app, main
from fivefold.data.profiling.profile import Profile
from fivefold.deploy.store.store import Version
from fivefold.model.explanation.interface import Explanation
from fivefold.model.special.base import SpecialModel
from fivefold.model.special.structured import StructuredModel
from fivefold.model.trained import Model

_RESULTS = [Model, StructuredModel, SpecialModel, Profile, Explanation, Version]


def write_reference(folder):
    """Gives the names of the pages, in order."""
    estimators = {learner.estimator for learner in catalog.learners()}
    pages = {
        "commands": ["# Commands", *_commands(_app())],
        "workflow": ["# Functions and classes", *_entries(fivefold, set(fivefold.__all__) - estimators)],
        "results": _results(),
        "estimators": _estimators(),
        "metrics": ["# `fivefold.metrics`", *_entries(fivefold.metrics, fivefold.metrics.__all__)],
        "plot": ["# `fivefold.plot`", *_entries(fivefold.plot, fivefold.plot.__all__)],
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, paragraphs in pages.items():
        (folder / f"{name}.md").write_text("\n\n".join(paragraphs) + "\n", "utf-8")
    return list(pages)


def _commands(app, *words):
    os.environ["COLUMNS"] = "90"  # as wide as the page
    with redirect_stdout(io.StringIO()) as printed:
        main([*words, "--help"])
    yield f"{'#' * max(len(words) + 1, 2)} {' '.join(words) or 'fivefold'}"
    yield f"```text\n{printed.getvalue().strip()}\n```"
    for name in app:
        if not name.startswith("-"):
            yield from _commands(app[name], *words, name)


def _results():
    yield "# What the functions return"
    yield "These classes are not imported or made by hand."
    for kind in _RESULTS:
        yield f"## {kind.__name__}"
        yield _directive("class", kind.__name__, [_docstring(kind), *_members(kind)])


def _estimators():
    yield "# Estimators"
    yield "Each also has scikit-learn's `get_params` and `set_params`, and a classifier or regressor its `score`."
    for family, learners in groupby(catalog.learners(), lambda learner: learner.module.split(".")[2]):
        yield f"## {family.replace('_', '-').capitalize().replace('Svm', 'SVM')}"
        yield from _entries(fivefold, [learner.estimator for learner in learners], "###")


def _entries(module, names, heading="##"):
    for name in sorted(names, key=str.lower):
        thing, full_name = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(thing):
            continue
        yield f"{heading} {name}"
        if not _is_ours(thing):
            yield f"`{full_name}` is scikit-learn's own."
        elif not thing.__doc__:
            raise ValueError(f"{full_name} has no docstring")
        elif inspect.isclass(thing):
            signature = "" if issubclass(thing, Exception) else _signature(thing)
            yield _directive("class", full_name + signature, [_docstring(thing), *_members(thing)])
        else:
            yield _directive("function", full_name + _signature(thing), [_docstring(thing)])


def _members(kind):
    """The public methods and properties that we wrote, inherited ones included."""
    for name in dir(kind):
        owner = next(base for base in kind.__mro__ if name in vars(base))
        member = vars(owner)[name]
        if name.startswith("_") or not _is_ours(owner) or re.fullmatch(r"set_\w+_request", name):
            continue
        if isinstance(member, property | cached_property):
            yield _directive("property", name, [_docstring(member)], depth=1)
        elif inspect.isroutine(method := getattr(kind, name, None)):
            yield _directive("method", name + _signature(method), [_docstring(method)], depth=1)


def _is_ours(thing):
    return thing.__module__.partition(".")[0] == "fivefold"


def _signature(thing):
    """Without the annotations, most of which are `Any` or a private alias."""
    parameters = inspect.signature(thing).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(bare)))


def _docstring(thing):
    """With its mentions of the guides as links, which the build then checks."""
    return re.sub(r"docs/([\w-]+\.md)", r"[\1](../\1)", inspect.cleandoc(thing.__doc__ or ""))


def _directive(kind, signature, paragraphs, depth=0):
    fence = "`" * (6 - depth)
    return "\n\n".join([f"{fence}{{py:{kind}}} {signature}", *paragraphs, fence])
