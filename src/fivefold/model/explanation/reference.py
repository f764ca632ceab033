"""What a row is compared with when the user gives no background. A model file holds no rows, so these are made up.

The model keeps typical values of each column; for a file from before it did, they are guessed from its other steps.
Shuffled apart, they make rows in which the columns are independent. A free text is empty.
"""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.data.features.calendar import DAY
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.features.typical import TYPICAL_ROWS
from fivefold.data.sampling import fixed_random
from fivefold.engines.ngrams import Texts
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF
from fivefold.metrics._inputs import Floats
from fivefold.model.blend import Blend
from fivefold.model.explanation.parts import count_rows
from fivefold.model.predictors import Encoded, Smoothed, Unskewed

_MOST_NODES = 50_000
_MIDDLES = (np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS


def made_up_rows(predictor: Predictor, columns: InputColumns, copies: int = 1) -> Inputs:
    typical = _guessed_values(predictor, columns) if columns.typical is None else columns.typical
    X = fixed_random().permuted(np.tile(typical, (copies, 1)), axis=0)
    nowhere = np.zeros(len(X), np.int64)
    return Inputs(X, [Texts(np.empty(0, np.uint32), nowhere, nowhere) for _ in columns.text_names])


def shuffled(background: Any, most: int) -> Any:
    """Up to `most` rows, in an order that makes the first ones a fair sample."""
    if not (n_rows := count_rows(background)):
        raise InputError("the background has no rows; pass some, or leave it out")
    return background[fixed_random().choice(n_rows, min(n_rows, max(most, TYPICAL_ROWS)), replace=False)]


def unwrapped(predictor: Predictor) -> Predictor:
    while isinstance(predictor, Smoothed | Unskewed):
        predictor = predictor.learner
    return predictor


def _guessed_values(predictor: Predictor, columns: InputColumns) -> Floats:
    """A number that no step tells of is missing."""
    guesses: dict[int, Floats] = {}
    for guess in (_from_scaling, _from_edges, _from_tests):
        for encoding, learner in _members(unwrapped(predictor)):
            sources = {feature: (column, 1) for feature, column in enumerate(encoding.kept.tolist())}
            parts = enumerate(encoding.calendar.parts, len(encoding.kept))
            sources |= {feature: (column, DAY) for feature, (column, name) in parts if name == "trend"}
            wanted = {feature for feature, (column, _) in sources.items() if column not in guesses}
            for feature, values in guess(encoding, unwrapped(learner), wanted):
                guesses[sources[feature][0]] = values * sources[feature][1]
    typical = np.full((TYPICAL_ROWS, len(columns.schema.names)), np.nan)
    for column, levels in enumerate(columns.schema.categories):
        typical[:, column] = guesses.get(column, np.floor(_MIDDLES * len(levels)) if levels else np.nan)
    return typical


def _members(predictor: Predictor) -> list[tuple[Encoding, Predictor]]:
    if isinstance(predictor, Blend):
        return [(predictor.encodings[at], one) for at, one in zip(predictor.sources, predictor.learners, strict=True)]
    return [(predictor.encoding, predictor.learner)] if isinstance(predictor, Encoded) else []


def _from_scaling(encoding: Encoding, _: Predictor, wanted: set[int]) -> Iterator[tuple[int, Floats]]:
    """A number is normal. Categories are known in their order of frequency, and the nth gets 1 / n of the first's."""
    if (numeric := encoding.numeric) is None or encoding.quantiles is not None:
        return
    normal = np.array([NormalDist().inv_cdf(middle) for middle in _MIDDLES])
    for feature, mean, scale in zip(numeric.numbers.tolist(), numeric.means, numeric.scales, strict=True):
        if feature in wanted:
            yield feature, mean + normal * (scale if scale < np.inf else 0)
    for feature in wanted.intersection(np.flatnonzero(encoding.categorical).tolist()):
        if len(codes := numeric.levels[numeric.indicated == feature]):
            yield feature, _spread(codes, 1 / np.arange(1, len(codes) + 1))


def _from_edges(encoding: Encoding, _: Predictor, wanted: set[int]) -> Iterator[tuple[int, Floats]]:
    """A number is as likely in one bin as in another."""
    for feature in wanted if encoding.quantiles else ():
        assert encoding.quantiles is not None
        if len(edges := encoding.quantiles.edges[feature][np.isfinite(encoding.quantiles.edges[feature])]):
            yield feature, _spread(np.append(edges, _just_above(edges[-1])), np.ones(len(edges) + 1))


def _from_tests(encoding: Encoding, trees: Predictor, wanted: set[int]) -> Iterator[tuple[int, Floats]]:
    """A number lies on either side of the trees' thresholds, as often as the training rows went that way."""
    if not isinstance(trees, TreeEnsemble) or encoding.numeric or encoding.quantiles:
        return
    first = slice(_MOST_NODES)
    is_cut = (trees.feature[first] != LEAF) & (trees.rule[first] != CATEGORY_SET) & np.isfinite(trees.threshold[first])
    cuts = np.flatnonzero(is_cut)
    features = trees.feature[cuts]
    for feature in wanted.intersection(features[~encoding.categorical[features]].tolist()):
        own = cuts[features == feature]
        values = np.append(trees.threshold[own], _just_above(trees.threshold[own]))
        covers, order = trees.cover[np.append(trees.left[own], trees.left[own] + 1)], np.argsort(values, kind="stable")
        yield feature, _spread(values[order], covers[order])


def _just_above(values: Any) -> Any:
    """By more than a date loses on its way to seconds and back."""
    return values + 4 * np.abs(np.spacing(values))


def _spread(values: Floats, weights: Floats) -> Floats:
    totals = np.cumsum(weights)
    return values[np.searchsorted(totals, _MIDDLES * totals[-1]).clip(max=len(values) - 1)]
