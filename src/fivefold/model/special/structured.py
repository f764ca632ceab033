"""What the models share that `train` makes for a target of several parts."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.data.files import FilePath
from fivefold.data.options import DETECT, ReadOptions
from fivefold.metrics._figure import Figure, estimator_of
from fivefold.model.evaluation import Evaluation, with_interval
from fivefold.model.special.base import SpecialModel

Judges = Mapping[str, Callable[[Any], Figure]]  # each metric of some predictions


@dataclass(eq=False, repr=False, kw_only=True)
class StructuredModel(SpecialModel):
    """`test` has the scores on rows that played no part in choosing or fitting it, and `leaderboard` the trials."""

    target: Any
    metric: str = ""
    rows: int = 0
    warnings: list[str] = field(default_factory=list)
    leaderboard: list[dict[str, Any]] = field(default_factory=list)
    test: dict[str, dict[str, Any]] = field(default_factory=dict)

    def evaluate(self, rows: Any) -> Evaluation:
        """Score rows that hold the target: for each metric its `value`, `low` and `high` (95%), and `baseline`."""
        return self._evaluated(self._read_labelled(rows), warn_user)

    def report(self, path: FilePath, rows: Any = None, lang: str = "en") -> None:
        """Write one HTML page on the test in `train`, or on `rows` that hold the target."""
        scores = self.test if rows is None else self.evaluate(rows)
        import_module("fivefold.report.page.structured").report(self, path, scores, rows is None, lang)

    def _read_labelled(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        return self._read(rows, options, warn)

    def _evaluated(self, table: Table, warn: Warn) -> Evaluation:
        if not table.n_rows:
            raise InputError("the data has no rows to score")
        return Evaluation(self._scores(table, warn))

    @abstractmethod
    def _scores(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        """Of a table that has rows."""

    def _about(self) -> dict[str, Any]:
        target = ", ".join(self.target) if isinstance(self.target, list) else self.target
        return super()._about() | {"target": target, "metric": self.metric, "test": self.test}


def judge(metric: Callable[..., Any], truth: Any, **options: Any) -> Callable[[Any], Figure]:
    return partial(estimator_of(metric), truth, **options)


def scored(judges: Judges, ours: Any, baseline: Any, groups: Any = None) -> dict[str, dict[str, Any]]:
    def both(own: Callable[[Any], Figure]) -> dict[str, Any]:
        naive = with_interval(partial(own, baseline), groups)
        beside = {"baseline": naive["value"], "baseline_low": naive["low"], "baseline_high": naive["high"]}
        return with_interval(partial(own, ours), groups) | beside

    return {name: both(own) for name, own in judges.items()}
