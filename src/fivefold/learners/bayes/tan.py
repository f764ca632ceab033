"""Tree-augmented naive Bayes: each column depends on the class and on one other (Friedman et al., 1997).

    P(c | x) ∝ P(c) Π P(xⱼ | its parent, c)        P(v | u, c) = (N(v, u, c) + s P(v | c)) / (N(u, c) + s)

The tree of greatest likelihood is the spanning tree of greatest conditional mutual information I(xᵢ; xⱼ | c), which
Prim's algorithm grows from the first column: O(rows × columns²). Numbers are cut into intervals beforehand.

Departures: columns are not joined if they share no information or if their table would be too large, so the tree may be
a forest. An unknown cell drops out of the product, and its children fall back on P(v | c). So does a missing one,
unless `missing="informative"` and training had some in that column: it is then a state like the others.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.parameters import real
from fivefold.core import deadline
from fivefold.core.threads import parallel_map
from fivefold.engines.discretize import as_row_counts, cut_points
from fivefold.learners.bayes import describing
from fivefold.learners.bayes.classifier import BayesClassifier
from fivefold.learners.bayes.counting import Coded
from fivefold.learners.bayes.posterior import MOST_CELLS, Array, log
from fivefold.learners.bayes.states import BIN, LABEL, States, distinct
from fivefold.learners.bayes.tan_predictor import TreePredictor

_ROWS_WHEN_LATE = 1000  # to cut a column by, once the deadline has passed
_DIGITS = 12  # of the information in a row; closer edges tie


class TANClassifier(BayesClassifier):
    """Naive Bayes in which each column also depends on one other. Numbers are cut into intervals.

    `shrinkage` is the weight, in rows, with which each line of a column's table leans to the naive one. `alpha`,
    `fit_prior`, `class_prior`, `missing` and `categorical_features` are as in `NaiveBayes`.

    Fitted: `classes_`, `edges_`, `class_count_` and `class_log_prior_`.
    """

    _rules: ClassVar = {"shrinkage": real(0)}
    _predictor: TreePredictor

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        shrinkage: float = 5.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        missing: str = "informative",
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def edges_(self) -> list[tuple[str, str]]:
        """Each as (parent, child), by the columns' names. The class is a parent of every column besides."""
        self._require_fitted()
        pairs = enumerate(self._predictor.parents.tolist())
        return [(self._name_of(parent), self._name_of(child)) for child, parent in pairs if parent >= 0]

    def export_text(self) -> str:
        """Each column's table, in the table's own names."""
        return self._text(None)

    def _text(self, most_lines: int | None) -> str:
        self._require_fitted()
        starts, lines = self._predictor.starts(), describing.heading(self)
        for column, parent in enumerate(self._predictor.parents.tolist()):
            own = [*describing.state_names(self, column), describing.MISSING]
            given = [] if parent < 0 else [*describing.state_names(self, parent), describing.MISSING]
            logs = self._predictor.log_tables[starts[column] : starts[column + 1]]
            heads, states_shown = np.divmod(np.arange(len(logs)), len(own))
            is_shown = (states_shown < len(own) - 1) | logs.any(axis=1)
            if given and not self._predictor.log_tables[starts[parent + 1] - 1].any():
                is_shown &= heads < len(given) - 1
            pairs = zip(states_shown[is_shown], heads[is_shown], strict=True)
            names = (f"{own[state]} | {given[head]}" if given else own[state] for state, head in pairs)
            lines.append([self._name_of(column) + (f" | {self._name_of(parent)}" if given else "")])
            lines += describing.lines(names, np.exp(logs[is_shown]), most_lines)
        return describing.aligned(lines)

    def __str__(self) -> str:
        return self._text(describing.LINES_PRINTED) if self.__sklearn_is_fitted__() else repr(self)

    def _learn(self, data: Any) -> None:
        n_threads, class_counts = self._threads_to_learn(data), self._class_counts(data)
        log_prior, columns = self._log_prior(class_counts), range(self.n_features_in_)
        data = data._replace(weights=as_row_counts(data.weights))
        marks = parallel_map(lambda column: _marks(data, column, len(log_prior)), columns, n_threads)
        states = States.of(columns, np.where(data.categorical, LABEL, BIN), marks)
        coded = self._coded(data, states, n_threads)
        parents = _spanning_tree(coded, data.y, len(log_prior), n_threads)
        tables = parallel_map(lambda at: self._log_table(coded, data.y, at, parents[at]), columns, n_threads)
        self.class_count_, self.class_log_prior_ = class_counts, log_prior
        self._predictor = TreePredictor(log_prior, states, parents, np.concatenate(tables))

    def _log_table(self, coded: Coded, y: NDArray[np.int32], column: int, parent: int) -> Array:
        n_classes, height = len(self.classes_), 1 if parent < 0 else int(coded.sizes[parent]) + 1
        groups = y if parent < 0 else coded.codes[parent] * np.int32(n_classes) + y
        counts = coded.table(groups, height * n_classes, column).reshape(height, n_classes, -1)
        overall = counts.sum(axis=0)
        gaps = self._gap_chances(overall[:, -1], overall[:, :-1].sum(axis=1))[:, None]
        naive = np.hstack([self._table(overall) * (1 - gaps), gaps])
        if parent < 0 or self.missing == "ignore":
            counts[-1] = 0
        if not gaps.any():
            counts[..., -1] = 0
        totals = counts.sum(axis=2, keepdims=True) + self.shrinkage
        chances = np.where(totals > 0, (counts + self.shrinkage * naive) / np.where(totals > 0, totals, 1), naive)
        if not gaps.any():
            chances[..., -1] = 1
        return log(chances.transpose(0, 2, 1)).reshape(-1, n_classes)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, TreePredictor), "kind")


def _marks(data: Any, column: int, n_classes: int) -> Array:
    """A category's values, or the upper ends of a number's intervals."""
    if data.categorical[column]:
        return distinct(data.X[:, column])
    rows = slice(None, None, 1 + len(data.y) // _ROWS_WHEN_LATE if deadline.expired() else 1)
    values = data.X[rows, column].copy()
    values[np.isinf(values)] = np.nan
    return np.append(cut_points(values, data.y[rows], data.weights[rows], n_classes), np.inf)


def _spanning_tree(coded: Coded, y: NDArray[np.int32], n_classes: int, n_threads: int) -> NDArray[np.int64]:
    """Each column's parent, or -1. At the deadline, the columns still outside keep their best link to the tree."""
    widths, total = coded.sizes + 1, coded.weights.sum()
    parents, links, outside = np.full(len(widths), -1), np.zeros(len(widths)), np.flatnonzero(coded.sizes > 1)
    while len(outside) > 1 and not deadline.expired():
        newest = int(outside[links[outside].argmax()])
        outside = outside[outside != newest]
        others = outside[n_classes * widths[newest] * widths[outside] <= MOST_CELLS // len(widths)]
        shared = (coded.information(newest, others, y, n_classes, n_threads) / total).round(_DIGITS)
        parents[others[shared > links[others]]] = newest
        links[others] = np.maximum(links[others], shared)
    return parents
