"""Checking the options of `train`. Messages name them as the command line does."""

import math
import numbers
import os
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, get_args

from fivefold.base import catalog
from fivefold.base.catalog import Learner, StructuredTask, Task
from fivefold.base.columns import nearest
from fivefold.core.errors import InputError
from fivefold.data.files import same_file
from fivefold.metrics._registry import METRICS, Metric, metrics_for

STRUCTURED_TASKS = get_args(StructuredTask)
# With the metric that the search for each label goes by.
METRICS_OF_LABEL_SETS = {"hamming_loss": "log_loss", "subset_accuracy": "log_loss", "micro_f1": "f1", "macro_f1": "f1"}


class Size(NamedTuple):
    rows: int
    columns: int
    classes: int

    def suits(self, learner: Learner) -> bool:
        limits = learner.most_rows, learner.most_columns, learner.most_classes
        return all(count <= most for count, most in zip(self, limits, strict=True))


def check_numbers(time: Any, trials: Any, folds: Any, holdout: Any, seed: Any) -> None:
    def require(name: str, value: Any, kind: type, low: float, high: float, wanted: str) -> None:
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= value < high:  # type: ignore[operator]
            raise InputError(f"--{name} must be {wanted}, not {value!r}")

    if time is not None:
        require("time", time, numbers.Real, math.ulp(0), math.inf, "a number of seconds above 0")
    if trials is not None:
        require("trials", trials, numbers.Integral, 1, math.inf, "a whole number of at least 1")
    if holdout is not None:
        require("holdout", holdout, numbers.Real, 0, 1, "a share from 0 to below 1, such as 0.2")
    require("folds", folds, numbers.Integral, 2, math.inf, "a whole number of at least 2")
    require("seed", seed, numbers.Integral, 0, 2**32, f"a whole number from 0 to {2**32 - 1}")


def column_name(option: str, value: Any) -> str:
    """pandas may name a column with a whole number."""
    if isinstance(value, bool) or not isinstance(value, str | numbers.Integral):
        raise InputError(f"{option} must be the name of a column of the data, not of type {type(value).__name__}")
    return str(value)


def column_names(option: str, values: Any) -> list[str]:
    if values is None:
        return []
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return [column_name(option, value) for value in (values if several else [values])]


def check_test(test: Any, data: Any, holdout: float | None) -> None:
    if test is None:
        return
    if holdout is not None:
        raise InputError("give --holdout or --test, not both")
    if isinstance(test, numbers.Number):
        raise InputError(f"--test takes a table, not {test!r}; for a share of the rows, use --holdout")
    paths = isinstance(test, str | os.PathLike) and isinstance(data, str | os.PathLike)
    if test is data or (paths and same_file(test, data)):
        raise InputError(
            "--test is the training data itself, so its scores would flatter; leave it out to hold rows out"
        )


def check_task(task: str | None) -> None:
    if task is not None:
        _require_among("task", task, (*get_args(Task), *STRUCTURED_TASKS))


def check_metric(metric: str | None) -> None:
    if metric is not None and str(metric) not in METRICS_OF_LABEL_SETS:
        _require_among("metric", metric, [metric.name for metric in METRICS])


def check_metric_of_one_target(metric: str | None) -> None:
    if metric in METRICS_OF_LABEL_SETS:
        raise InputError(
            f"--metric {metric} is for several targets, or for tags with --task multilabel; for one target, choose "
            "one such as f1 for classes or rmse for a number"
        )


def target_names(target: Any) -> str | list[str] | None:
    """A list only for several."""
    if not isinstance(target, list | tuple):
        return None if target is None else column_name("target", target)
    if len(set(names := column_names("target", target))) < len(names):
        raise InputError("--target names a column twice; name each once")
    return names if len(names) > 1 else next(iter(names), None)


def choose_metric(name: str | None, task: Task, with_costs: bool) -> Metric:
    if name == "cost" and task == "binary" and not with_costs:
        raise InputError("--metric cost needs the price of each mistake, such as --cost fn=20,fp=1")
    metrics = metrics_for(task, with_costs=with_costs)
    if name is not None and name not in metrics:
        raise InputError(f"--metric {name} does not apply to a {task} task; choose from {', '.join(metrics)}")
    return metrics[name or next(iter(metrics))]


def model_names(names: Any) -> list[str] | None:
    if names is None:
        return None
    given = names.split(",") if isinstance(names, str) else names if isinstance(names, Iterable) else [names]
    return [name for name in (str(name).strip() for name in given) if name] or [""]


def names_semi_supervised(names: Iterable[str] | None) -> bool:
    return any(learner.semi_supervised and learner.name in (names or ()) for learner in catalog.learners())


def choose_learners(
    wanted: list[str] | None, task: Task, size: Size, weighted: bool, has_unlabelled: bool = False
) -> list[Learner]:
    """In the order to try them."""
    learners = sorted((learner for learner in catalog.learners() if task in learner.tasks), key=lambda one: one.rank)
    if wanted is None:
        learners = [learner for learner in learners if has_unlabelled or not learner.semi_supervised]
        return [learner for learner in learners if size.suits(learner) and (learner.takes_weights or not weighted)]
    for name in wanted:
        _require_among(f"{task} model", name, [learner.name for learner in learners])
    chosen = [learner for learner in learners if learner.name in wanted]
    for learner in chosen:
        if weighted and not learner.takes_weights:
            raise InputError(f"{learner.name} takes no weights; leave it out of --models, or leave --weight out")
    return chosen


def _require_among(what: str, name: Any, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        guess = nearest(str(name), known)
        advice = f"did you mean {guess!r}? Choose" if guess else "choose"
        raise InputError(f"there is no {what} {name!r}; {advice} from {', '.join(known)}")
