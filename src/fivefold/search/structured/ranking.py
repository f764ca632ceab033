"""Training a ranker. A query is never split."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from fivefold.base import catalog
from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn
from fivefold.data.options import ReadOptions
from fivefold.data.sampling import Rows
from fivefold.data.sources import open_to_learn
from fivefold.learners.boosting.ranker import GradientBoostingRanker
from fivefold.model.predictors import Encoded
from fivefold.model.special.ranking import DEPTHS, RankingModel
from fivefold.model.special.structured import StructuredModel
from fivefold.model.truth import read_groups
from fivefold.search.candidates import Candidate
from fivefold.search.fitting import Fitter
from fivefold.search.problem import pose_problem
from fivefold.search.request import Request
from fivefold.search.splits import Grouped, Split
from fivefold.search.structured.contest import Entry, hold_contest

_log = logging.getLogger(__name__)

_SAMPLED = {"learning_rate": 0.05, "subsample": 0.8, "max_features": 0.4}
_SETTINGS: tuple[dict[str, Any], ...] = (
    {},
    {**_SAMPLED, "n_estimators": 300},
    {**_SAMPLED, "n_estimators": 200, "max_leaf_nodes": 7},
    {**_SAMPLED, "n_estimators": 500, "max_leaf_nodes": 63, "min_samples_leaf": 50},
    {**_SAMPLED, "n_estimators": 80, "max_leaf_nodes": 15, "min_samples_leaf": 5},
    {**_SAMPLED, "n_estimators": 1000, "max_leaf_nodes": 15},
)
_METRICS = (*(f"ndcg@{k}" for k in DEPTHS), "map", "mrr")


def train_ranker(request: Request, end: float) -> tuple[StructuredModel, bool]:
    """SVMlight's columns are `label` and `qid`."""
    notes, group, options = list[str](), request.group or "qid", request.read_options
    table, target, reader, derived = open_to_learn(
        request.data, request.target or "label", options, notes.append, group
    )
    if request.group is None and not table.has(group):
        raise InputError("ranking needs --group, the column that says which query each row is for")
    if request.target is None and not table.has(target):
        raise InputError("ranking needs --target, the column of each row's relevance")
    if group == target:
        raise InputError(f"--group cannot be the target, {target!r}")
    (column,) = table.select([group], "group")
    plain: dict[str, Any] = dict.fromkeys(("metric", "positive", "cost", "weight"))
    problem = pose_problem(
        table,
        target=target,
        task="regression",
        ignore=[*request.ignore, group],
        derived=derived,
        warn=notes.append,
        **plain,
    )
    queries, splitter = read_groups(column), Grouped(column, request.seed)
    _log.info(
        f"Task: ranking {len(problem.rows):,} rows by {target!r}, in {len(np.unique(queries)):,} queries of {group!r}"
    )
    fitter = Fitter(problem, splitter, request.seed)
    learner = next(one for one in catalog.learners() if one.name == "lambdamart")

    def fit(settings: Mapping[str, Any], rows: Rows) -> RankingModel:
        prepared = fitter.prepared(Candidate(learner, {}), Split(rows, rows[:0]), hash(rows.tobytes()))
        ranker = GradientBoostingRanker(
            **settings, categorical_features=prepared.encoding.category_flags, random_state=request.seed
        )
        predictor = Encoded(prepared.encoding, ranker.fit(prepared.X, problem.y[rows], queries[rows])._predictor)
        return RankingModel(target=target, _reader=reader, _columns=problem.columns, _group=group, _predictor=predictor)

    def read_test(rows: Any, options: ReadOptions, warn: Warn) -> Table:
        (test := reader.read(rows, options, warn=warn)).select([target, group, *problem.columns.names])
        return test

    return hold_contest(
        Entry("lambdamart", _SETTINGS, _METRICS, table, problem.rows, splitter, fit, read_test), request, end, notes
    )
