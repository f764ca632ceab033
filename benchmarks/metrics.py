"""Metrics. All contestants compute the same figure, so quality is its distance from one counted in whole numbers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Race


def _scored_rows(rows: int, seed: int) -> tuple[Any, Any]:
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    return y, 1 / (1 + np.exp(-(y + random.standard_normal(rows))))


def _auc(module: str, data: tuple[Any, Any]) -> Callable[[], float]:
    return partial(import_module(module).roc_auc_score, *data)


def _error_factor(data: tuple[Any, Any], area: float) -> float:
    y, scores = data
    negatives, positives = np.sort(scores[y == 0]), np.sort(scores[y == 1])
    half_wins = sum(int(np.searchsorted(negatives, positives, side).sum()) for side in ("left", "right"))
    return 1 + abs(area - half_wins / (2 * len(negatives) * len(positives)))


RACES = [
    Race(
        name="auc",
        title="ROC AUC of float64 scores",
        workload=_scored_rows,
        rows=5_000_000,
        contestants={
            OURS: partial(_auc, "fivefold.metrics"),
            "sklearnex": partial(_auc, "sklearnex.metrics"),
            "sklearn": partial(_auc, "sklearn.metrics"),
        },
        loss_name="1 + error",
        loss=_error_factor,
        loss_slack=1e-12,
        must=2,
        goal=6,
    )
]
