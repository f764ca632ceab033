"""Two models on the same rows. Pairing cancels the luck of the rows, which both share."""

from typing import Any

import numpy as np

from fivefold.core.errors import InputError, Warn
from fivefold.core.threads import usable_cores
from fivefold.data.options import ReadOptions
from fivefold.metrics._figure import UndefinedError
from fivefold.metrics._registry import metrics_for
from fivefold.metrics._uncertainty import compare
from fivefold.model.trained import Model


def compare_models(first: Model, second: Model, data: Any, options: ReadOptions, warn: Warn) -> dict[str, Any]:
    """Both are scored by the first one's weights, groups, positive class and costs."""
    tasks = [(model.target, model.task) for model in (first, second)]
    if tasks[0] != tasks[1]:
        told = " and ".join(f"{target!r} ({task})" for target, task in tasks)
        raise InputError(f"these models predict different things, {told}; compare two of one target")
    notes: list[str] = []
    samples = [
        model._labelled(model._reader.read(data, options, labelled=True, warn=notes.append), notes.append)
        for model in (first, second)
    ]
    _, *places = np.intersect1d(samples[0].places, samples[1].places, return_indices=True)
    if not len(places[0]):
        raise InputError("no row has both a target and a weight for both models")
    samples = [sample.of_rows(rows) for sample, rows in zip(samples, places, strict=True)]
    truth = samples[0].truth
    rules = first._rule, second._rule.scored_for(first.positive, None, second.task, second._classes)
    outcomes = [
        rule._replace(costs=rules[0].costs).outcome(
            sample.truth.y, model._predictor.predict(sample.X, usable_cores()), truth.weights
        )
        for model, rule, sample in zip((first, second), rules, samples, strict=True)
    ]
    for note in dict.fromkeys(notes):
        warn(note)
    metrics = {}
    for name, metric in metrics_for(first.task, with_costs=first.cost is not None).items():
        try:
            a, b = map(metric.judge, outcomes)
            gap = compare(b, a, groups=truth.groups)
        except UndefinedError:
            continue
        better = None if gap.low <= 0 <= gap.high else "second" if (gap.low > 0) == metric.higher_is_better else "first"
        metrics[name] = {"first": a.value, "second": b.value, **gap._asdict(), "better": better}
    return {"target": first.target, "metric": first.metric, "rows": len(truth.y), "metrics": metrics}
