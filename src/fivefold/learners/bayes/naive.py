"""Naive Bayes: given the class, the columns are independent (Duda and Hart, 1973).

    P(c | x) ∝ P(c) Π P(xⱼ | c)

A number is normal, with its class's mean and variance. A category has P(v | c) = (N(v, c) + α) / (N(c) + α states).
Fitting is one pass: O(rows × columns). Predicting costs that for each class.

Departures: variances are smoothed by a share of their own column's variance, not of the widest column's, so units do
not matter. A missing cell or an unknown category drops out of the product. Where training had missing cells in a
column, `missing="informative"` also multiplies by each class's chance of having, or not having, a value there.
"""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.parameters import NONE, Rule, real, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import parallel_map
from fivefold.learners.bayes import describing
from fivefold.learners.bayes.classifier import AMOUNTS, IncrementalClassifier
from fivefold.learners.bayes.moments import Moments
from fivefold.learners.bayes.naive_predictor import NaivePredictor
from fivefold.learners.bayes.posterior import MOST_CELLS, Array, log, row_blocks, shares
from fivefold.learners.bayes.states import CODE, LABEL, States, distinct

_ROUNDING = np.finfo(float).eps


class _Naive(IncrementalClassifier):
    """All three learners, which differ in the columns that they read as states."""

    _rules: ClassVar = {"priors": NONE | AMOUNTS, "var_smoothing": real(0)}
    _prior_parameter: ClassVar[str] = "class_prior"
    _predictor: NaivePredictor
    _moments: tuple[Array, Array, Array]
    _counts: list[Array]  # for each column of states: (classes, states + 1), with the missing last

    def export_text(self) -> str:
        """What each class looks like, in the table's own names."""
        return self._text(None)

    def _text(self, most_lines: int | None) -> str:
        self._require_fitted()
        states = self._predictor.states
        lines = describing.heading(self)
        places = {column: index for index, column in enumerate(states.columns.tolist())}
        moments = Moments(*self._moments)
        for column in range(self.n_features_in_):
            if column in places:
                counts = self._counts[places[column]]
                names = describing.state_names(self, places[column])
                lines += [[self._name_of(column)], *describing.lines(names, self._table(counts).T, most_lines)]
                gaps, present = counts[:, -1], counts[:, :-1].sum(axis=1)
            else:
                scales, present = self._predictor.scales[:, column], moments.weights[:, column]
                pairs = zip(self._predictor.means[:, column], scales, strict=True)
                normals = [describing.normal(mean, 0.5**0.5 / scale) for mean, scale in pairs if scale]
                lines.append([self._name_of(column), *(normals or ["unused"])])
                gaps = self._gaps(self.class_count_, present)
            if (chances := self._gap_chances(gaps, present)).any():
                lines += describing.lines([describing.MISSING], chances[None])
        return describing.aligned(lines)

    def __str__(self) -> str:
        return self._text(describing.LINES_PRINTED) if self.__sklearn_is_fitted__() else repr(self)

    def _learn(self, data: Any) -> None:
        n_threads, class_counts = self._threads_to_learn(data), self._class_counts(data)
        log_prior = self._log_prior(class_counts, self._prior_parameter)
        states = self._states(data, n_threads)
        counts = self._count(data, states, n_threads)
        is_number = ~np.isin(np.arange(self.n_features_in_), states.columns)
        with np.errstate(over="ignore", invalid="ignore"):
            moments = self._measure(data, is_number, n_threads)
            normals = self._normals(moments, is_number, class_counts)
        log_tables = np.concatenate([np.empty((0, len(log_prior))), *map(self._log_table, counts)])
        self.class_count_, self._moments, self._counts = class_counts, (*moments,), counts
        self._predictor = NaivePredictor(log_prior, *normals, states, np.ascontiguousarray(log_tables))

    def _states(self, data: Any, n_threads: int) -> States:
        """The columns of categories, with the labels of this batch and of earlier ones."""
        known = self._known_marks(LABEL)
        columns = sorted({*known, *np.flatnonzero(data.categorical).tolist()})
        found = parallel_map(lambda column: distinct(data.X[:, column]), columns, n_threads)
        marks = [np.union1d(new, known.get(column, [])) for column, new in zip(columns, found, strict=True)]
        return States.of(columns, [LABEL] * len(columns), marks)

    def _known_marks(self, reading: int) -> dict[int, Array]:
        if not self.__sklearn_is_fitted__():
            return {}
        states = self._predictor.states
        return {int(states.columns[at]): states.marks_of(int(at)) for at in np.flatnonzero(states.readings == reading)}

    def _count(self, data: Any, states: States, n_threads: int) -> list[Array]:
        n_classes = len(self.classes_)
        if not len(states.columns):
            return []
        coded = self._coded(data, states, n_threads)
        counts = parallel_map(lambda at: coded.table(data.y, n_classes, at), range(len(coded.sizes)), n_threads)
        if self.__sklearn_is_fitted__():
            before = self._predictor.states
            places = {column: place for place, column in enumerate(before.columns.tolist())}
            for index, column in enumerate(states.columns.tolist()):
                if column in places:
                    same = np.searchsorted(states.marks_of(index), before.marks_of(places[column]))
                    counts[index][:, [*same, -1]] += self._counts[places[column]]
                else:  # it has been empty until now
                    counts[index][:, -1] += self.class_count_
        return counts

    def _measure(self, data: Any, is_number: NDArray[np.bool_], n_threads: int) -> Moments:
        if not is_number.any():
            return Moments(*np.zeros((3, len(self.classes_), self.n_features_in_)))
        moments = Moments.of(data.X, data.y, data.weights, len(self.classes_), n_threads)
        return Moments(*self._moments).merged(moments) if self.__sklearn_is_fitted__() else moments

    def _normals(
        self, moments: Moments, is_number: NDArray[np.bool_], class_counts: Array
    ) -> tuple[Array, Array, Array, Array]:
        """The predictor's means, scales, log peaks and log gaps."""
        pooled = moments.pooled()
        means, variances = self._smoothed(moments, pooled)
        if (overflowed := is_number & ~np.isfinite(variances).all(axis=0)).any():
            name = self._name_of(int(overflowed.argmax()))
            raise InputError(f"column {name!r} holds numbers too large for {type(self).__name__}; rescale it")
        varies = is_number & (np.sqrt(pooled.variances) > _ROUNDING * np.abs(pooled.means))
        floor = np.maximum(_ROUNDING**2 * pooled.variances, np.finfo(float).tiny)
        scales = np.where(varies, np.sqrt(0.5 / np.maximum(variances, floor)), 0)
        chances = is_number * self._gap_chances(self._gaps(class_counts[:, None], moments.weights), moments.weights)
        log_peaks = np.where(varies, log(scales / np.sqrt(np.pi)), 0) + log(1 - chances)
        return np.where(varies, means, 0), scales, log_peaks, log(np.where(chances > 0, chances, 1))

    def _smoothed(self, moments: Moments, pooled: Moments) -> tuple[Array, Array]:
        """Means and variances. A class with no value in a column borrows those of all the classes."""
        is_seen, epsilon = moments.weights > 0, getattr(self, "var_smoothing", 0) * pooled.variances
        variances = np.where(is_seen, moments.variances, pooled.variances) + epsilon
        return np.where(is_seen, moments.means, pooled.means), variances

    @staticmethod
    def _gaps(totals: Array, present: Array) -> Array:
        """The weight of the missing cells. The two sums round differently."""
        return np.where(totals - present > 1e-9 * totals, totals - present, 0)

    def _log_table(self, counts: Array) -> Array:
        chances = self._gap_chances(counts[:, -1], counts[:, :-1].sum(axis=1))
        return log(np.vstack([self._table(counts).T * (1 - chances), np.where(chances > 0, chances, 1)]))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, NaivePredictor), "kind")
        n_classes, sizes = self._predictor.n_outputs, self._predictor.states.sizes
        self._require_loaded(np.shape(self.class_count_) == (n_classes,), "class_count_")
        self._require_loaded(np.shape(self._moments) == (3, *self._predictor.means.shape), "moments")
        self._require_loaded([*map(np.shape, self._counts)] == [(n_classes, size + 1) for size in sizes], "counts")


class GaussianNB(_Naive):
    """Naive Bayes for numbers. `var_smoothing` is the share of a column's variance that is added to each class's."""

    _prior_parameter = "priors"

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None) -> None:
        self._keep_parameters(locals())

    def _learn(self, data: Any) -> None:
        super()._learn(data)
        moments = Moments(*self._moments)
        pooled = moments.pooled()
        self.theta_, self.var_ = self._smoothed(moments, pooled)
        self.epsilon_ = self.var_smoothing * pooled.variances
        self.class_prior_ = shares(self.class_count_) if self.priors is None else np.array(self.priors, np.float64)


class NaiveBayes(_Naive):
    """Naive Bayes for a table as it is. Text, true-or-false columns and `categorical_features` are categories.

    `alpha`, `fit_prior`, `class_prior` and `missing` are as in `CategoricalNB`, and `var_smoothing` as in `GaussianNB`.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        var_smoothing: float = 1e-9,
        fit_prior: bool = True,
        class_prior: Any = None,
        missing: str = "informative",
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, data: Any) -> None:
        super()._learn(data)
        self.class_log_prior_ = self._predictor.log_prior


class CategoricalNB(_Naive):
    """Naive Bayes for categories: text, or codes from 0 up. In `categorical_features`, any number is a label.

    `alpha` is added to each count. With `missing="informative"` a gap is evidence in a column that had gaps in
    training; with "ignore" it never is.
    """

    _rules: ClassVar = {
        "min_categories": NONE
        | whole(1)
        | Rule("a list of them", lambda sizes: np.ndim(sizes) == 1 and all(map(whole(1).accepts, sizes)))
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
        missing: str = "informative",
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = tags.classifier_tags.poor_score = True
        return tags

    def _learn(self, data: Any) -> None:
        super()._learn(data)
        self.class_log_prior_, self.n_categories_ = self._predictor.log_prior, self._predictor.states.sizes
        self.category_count_ = [counts[:, :-1] for counts in self._counts]
        self.feature_log_prob_ = [log(self._table(counts)) for counts in self._counts]

    def _states(self, data: Any, n_threads: int) -> States:
        least = np.asarray(0 if self.min_categories is None else self.min_categories)
        if least.ndim and len(least) != self.n_features_in_:
            raise InputError(f"min_categories has {len(least)} values, but X has {self.n_features_in_} columns")
        labelled, known = super()._states(data, n_threads), self._known_marks(CODE)
        marks = {int(column): labelled.marks_of(index) for index, column in enumerate(labelled.columns)}
        # Text and truth are numbered from 0 already, so they too can have room for more categories.
        numbered = {*self._booleans, *np.flatnonzero(self._schema.categorical if self._schema else []).tolist()}
        readings = [LABEL if at in marks and at not in numbered else CODE for at in range(self.n_features_in_)]
        sizes = np.maximum(self._code_counts(data.X, np.equal(readings, CODE), n_threads), least)
        if sizes.sum() * len(self.classes_) > MOST_CELLS:
            raise InputError(
                f"column {self._name_of(int(sizes.argmax()))!r} would have {sizes.max():.3g} categories, counting "
                "from code 0; list it in categorical_features, or use NaiveBayes if it is a quantity"
            )
        for column in np.flatnonzero(np.equal(readings, CODE)).tolist():
            marks[column] = np.arange(max(sizes[column], len(known.get(column, ()))), dtype=np.float64)
        return States.of(range(len(readings)), readings, [marks[column] for column in range(len(readings))])

    def _code_counts(self, X: Any, is_code: NDArray[np.bool_], n_threads: int) -> Array:
        """One more than the highest code of each column."""

        def survey(rows: slice) -> Any:
            cells = np.ascontiguousarray(X[rows].T)
            cells = np.where(np.isfinite(cells), cells, np.nan)
            highest, lowest = np.fmax.reduce(cells, axis=1, initial=-1), np.fmin.reduce(cells, axis=1, initial=0)
            return highest, lowest < 0, (np.floor(cells) < cells).any(axis=1)

        highest, negative, fractional = np.max(parallel_map(survey, row_blocks(X), n_threads), axis=0).astype(float)
        advice = "list it in categorical_features, or use NaiveBayes if it is a quantity"
        if (negative * is_code).any():
            self._refuse_negative(int((negative * is_code).argmax()), f"is not made of codes from 0 up; {advice}")
        if (fractional * is_code).any():
            name = self._name_of(int((fractional * is_code).argmax()))
            warn_user(f"column {name!r} has fractions, which CategoricalNB drops; {advice}")
        return np.where(is_code, np.floor(np.minimum(highest, 1e300)) + 1, 0)
