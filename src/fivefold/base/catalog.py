"""The catalog of learners, read by the search, the model file, the contract tests and `fivefold algorithms`.

Each folder of `fivefold.learners` declares `LEARNERS` and `STEPS` in its `__init__`. Entries name their classes as
text, so reading the catalog imports no learner.
"""

import math
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

Task = Literal["binary", "multiclass", "regression"]
StructuredTask = Literal["multilabel", "ranking", "tagging", "parsing", "transduction"]
CLASSIFICATION: tuple[Task, ...] = ("binary", "multiclass")
REGRESSION: tuple[Task, ...] = ("regression",)

# What a learner takes besides finite numbers. One that takes categories has a `categorical_features` parameter.
# The last two narrow it: to codes of categories from 0 up, and to numbers that are not negative.
Input = Literal["missing", "categories", "sparse", "codes", "counts"]


@dataclass(frozen=True)
class Range:
    """A parameter drawn between two bounds, both included; whole numbers if the bounds are."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Learner:
    estimator: str  # the class, exported as `fivefold.<estimator>`
    module: str
    name: str  # in `--models` and on the leaderboard; a classifier and its regressor share one
    summary: str
    tasks: tuple[Task, ...]  # none for an estimator that `train` cannot use
    inputs: tuple[Input, ...] = ()
    version: int = 1  # of the estimator's fitted attributes in the model file
    rank: int = 100  # the search starts with the lowest: the most value for its time
    most_rows: float = math.inf  # on more, the search tries it only if --models names it
    most_columns: float = math.inf  # likewise; the table's own, before any encoding
    most_classes: float = math.inf  # likewise
    quadratic: bool = False  # it compares rows with rows, so its time grows with their square, in predicting too
    calibrated: bool = True  # if not, the search rescales its probabilities on held-out rows
    steps: str | None = None  # the parameter that counts its rounds or epochs, if a `base.watch.Watch` can settle it
    steps_growth: float = 0.0  # the best number of those goes as the rows to this power
    semi_supervised: bool = False  # it takes -1 for no label, and the search tries it only if there are such rows
    reads_text: bool = False  # it does well on n-grams, so it is tried early on a table with free text
    exports: bool = False  # to ONNX, so that `train --exportable` may use it
    memory: Callable[[Mapping[str, Any], int], float] | None = None  # bytes a row, for settings and outputs, if many
    # Later settings are changes to the first of these. The search starts with `search/portfolio.json`, where it can.
    portfolio: tuple[Mapping[str, Any], ...] = ({},)
    space: Mapping[str, Range | tuple[Any, ...]] = field(default_factory=dict)  # where it looks next
    quick: Mapping[str, Any] = field(default_factory=dict)  # settings that keep the shared tests short
    exemptions: Mapping[str, str] = field(default_factory=dict)  # contract checks that do not apply, and why

    @property
    def takes_weights(self) -> bool:
        """Known without an import: the contract tests hold this exemption to the signature of `fit`."""
        return "weights" not in self.exemptions

    def load(self) -> Any:
        """Import the estimator's class."""
        return getattr(import_module(self.module), self.estimator)


@cache
def _families() -> tuple[ModuleType, ...]:
    root = import_module("fivefold.learners")
    return tuple(import_module(f"{root.__name__}.{folder.name}") for folder in pkgutil.iter_modules(root.__path__))


@cache
def learners() -> tuple[Learner, ...]:
    return tuple(learner for family in _families() for learner in family.LEARNERS)


@cache
def steps() -> Mapping[str, str]:
    """The learners' kinds of stored step, each with its class as `module:Class`."""
    return {kind: path for family in _families() for kind, path in family.STEPS.items()}
