"""Self-training (Scudder, 1965; Yarowsky, 1995): fit on the labelled rows, label the surest of the rest, and repeat.

It helps where the classes are parted by thinly peopled gaps. It costs one fit a round.

Departures: by default each class takes its own best few in each round, since a threshold means little to a classifier
that is too sure or not sure enough, and lets one class swallow the others. And labels may be soft.
"""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from fivefold.base import catalog, validation
from fivefold.base.estimator import Classifier
from fivefold.base.parameters import FLAG, NONE, Rule, one_of, real, whole
from fivefold.base.wrapping import as_rows, count_rows, seeded_copy
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.learners.linear.logistic import LogisticRegression
from fivefold.learners.semi_supervised.labels import NO_LABEL, SemiSupervised

Floats = NDArray[np.float64]

_USUAL_THRESHOLD = 0.75
_SHARE_TO_LABEL = 0.8  # by the last round; the least sure rows would be mostly wrong
_LEAST_SOFT_LABEL = 0.01


class SelfTrainingClassifier(SemiSupervised):
    """Teaches `estimator`, by default a logistic regression, with its own guesses for the rows that have no label.

    With `criterion="k_best"` each class takes its `k_best` surest rows in each of `max_iter` rounds; by default its
    share of the labels, of so many that four fifths are taken by the end. With "threshold", or if a `threshold` is
    given, every row above it is taken. `labels="soft"` counts a row for each class by the square of its probability.

    Fitted: `estimator_`, `transduction_` (each row's label, or -1), `labeled_iter_` (its round; 0 if given, -1 if
    none), `n_iter_`, `termination_condition_`, and `history_`: for each round, the rows `added` in all and `by_class`,
    their mean `confidence`, and how many are still `unlabelled`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": NONE | Rule("a classifier", lambda value: hasattr(value, "fit") and not isinstance(value, type)),
        "threshold": real(0, 1) | NONE,
        "criterion": one_of("auto", "threshold", "k_best"),
        "k_best": whole(1) | one_of("auto"),
        "max_iter": whole(0) | NONE,
        "labels": one_of("hard", "soft"),
        "verbose": whole(0) | FLAG,
    }

    def __init__(
        self,
        estimator: Any = None,
        threshold: float | None = None,
        criterion: str = "auto",
        k_best: int | str = "auto",
        max_iter: int | None = 10,
        verbose: bool = False,
        *,
        labels: str = "hard",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def _inputs(self) -> tuple[catalog.Input, ...]:
        if isinstance(base := self._base(), Classifier):
            return base._inputs
        tags = get_tags(base).input_tags if hasattr(base, "__sklearn_tags__") else None
        taken: dict[catalog.Input, Any] = {"sparse": tags and tags.sparse, "missing": tags and tags.allow_nan}
        return tuple(filter(taken.get, taken))

    def fit(self, X: Any, y: Any) -> Self:
        """`y` has -1 or a missing value for a row without a label."""
        X, codes = self._rows_and_codes(X, y)
        base = seeded_copy(self._base(), self.random_state)
        if self.labels == "soft" and not has_fit_parameter(base, "sample_weight"):
            raise InputError(f"soft labels are weights, which {type(base).__name__} does not take; use labels='hard'")
        self.estimator_, self.labeled_iter_ = self._teach(base, X, codes)
        self.transduction_, self.n_iter_ = self._with_marks(codes), len(self.history_)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name) and not hasattr(self, name):
                setattr(self, name, getattr(self.estimator_, name))
        self._predictor = getattr(self.estimator_, "_predictor", None)
        return self

    def _teach(self, base: Any, X: Any, codes: NDArray[np.int32]) -> tuple[Any, NDArray[np.int64]]:
        """Fill in `codes` round by round. Returns the last fit, and the round in which each row got its label."""
        is_given = codes != NO_LABEL
        rounds, left = np.where(is_given, 0, -1), np.flatnonzero(~is_given)
        soft = (codes[:, None] == np.arange(len(self.classes_))).astype(np.float64)  # each row's weight for each class
        quotas = self._quotas(soft.sum(axis=0) / np.count_nonzero(is_given), len(left))
        self.history_: list[dict[str, Any]] = []
        fitted = self._fitted(base, X, codes, soft)
        while len(left) and len(self.history_) != self.max_iter and not deadline.expired():
            chances = _chances(fitted, _safe_indexing(X, left))
            taken = self._surest(chances, quotas)
            rows, chances, left = left[taken], chances[taken], np.delete(left, taken)
            self._record(chances, len(left))
            if not len(rows):
                self.termination_condition_ = "no_change"
                return fitted, rounds
            codes[rows], soft[rows], rounds[rows] = chances.argmax(axis=1), _sharpened(chances), len(self.history_)
            fitted = self._fitted(base, X, codes, soft)
        self.termination_condition_ = "max_iter" if len(left) else "all_labeled"
        return fitted, rounds

    def predict(self, X: Any) -> NDArray[Any]:
        """The label that `estimator_` gives each row."""
        self._require_fitted()
        return self.estimator_.predict(X)

    def _gives_probabilities(self) -> bool:
        return hasattr(self._base(), "predict_proba")

    @available_if(lambda self: hasattr(self._base(), "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The scores of `estimator_`, if it has them."""
        self._require_fitted()
        return self.estimator_.decision_function(X)

    def _outputs(self, X: Any) -> Floats:
        self._require_fitted()
        return self.estimator_.predict_proba(X)

    def _base(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def _rows_and_codes(self, X: Any, y: Any) -> tuple[Any, NDArray[np.int32]]:
        """The rows stay as they are, so that the base may be a pipeline of any input."""
        self._forget_fit()
        self._check_parameters()
        if not (hasattr(self._base(), "predict_proba") or hasattr(self._base(), "decision_function")):
            raise InputError(f"{type(self.estimator).__name__} cannot say how sure it is; give a classifier that can")
        if not isinstance(self._base(), Classifier):
            X = X.tocsr() if hasattr(X, "tocsr") else X  # dicts stay, for a pipeline that starts by reading them
            return X, self._encode_target(y, count_rows(X))
        codes, X = self._training_data(X, y).y, as_rows(X)
        return X if validation.is_frame(X) or hasattr(X, "tocsr") or isinstance(X, list) else np.asarray(X), codes

    def _fitted(self, base: Any, X: Any, codes: NDArray[np.int32], soft: Floats) -> Any:
        if self.labels == "hard":
            rows = np.flatnonzero(codes != NO_LABEL)
            return clone(base).fit(_safe_indexing(X, rows), self.classes_[codes[rows]])
        rows, classes = np.nonzero(soft >= min(_LEAST_SOFT_LABEL, 1 / soft.shape[1]))
        return clone(base).fit(_safe_indexing(X, rows), self.classes_[classes], sample_weight=soft[rows, classes])

    def _quotas(self, shares: Floats, n_unlabelled: int) -> NDArray[np.intp]:
        """How many rows each class takes in a round, given its share of the labels."""
        if self.k_best != "auto":
            return np.full(len(shares), self.k_best)
        return np.ceil(shares * _SHARE_TO_LABEL * n_unlabelled / (self.max_iter or 10)).astype(np.intp)

    def _surest(self, chances: Floats, quotas: NDArray[np.intp]) -> NDArray[np.intp]:
        """The places of the rows to take in this round."""
        if self.criterion == "threshold" or (self.criterion == "auto" and self.threshold is not None):
            threshold = _USUAL_THRESHOLD if self.threshold is None else self.threshold
            return np.flatnonzero(chances.max(axis=1) >= threshold)
        # What the other classes have tells rows apart where the largest probability has rounded to 1.
        guesses = chances.argmax(axis=1)
        doubts = np.where(np.arange(len(quotas)) == guesses[:, None], 0, chances).sum(axis=1)
        order = np.lexsort((doubts, guesses))
        ranks = np.arange(len(order)) - np.searchsorted(guesses[order], guesses[order])
        return np.sort(order[ranks < quotas[guesses[order]]])

    def _record(self, chances: Floats, n_left: int) -> None:
        """A round, from the probabilities of the rows that it took."""
        counts = np.bincount(chances.argmax(axis=1), minlength=len(self.classes_))
        self.history_.append(
            {
                "added": len(chances),
                "by_class": dict(zip(self.classes_.tolist(), counts.tolist(), strict=True)),
                "confidence": float(chances.max(axis=1).mean()) if len(chances) else math.nan,
                "unlabelled": n_left,
            }
        )
        if self.verbose:
            print(f"round {len(self.history_)}: {len(chances):,} rows labelled, {n_left:,} left")

    def _with_marks(self, codes: NDArray[np.int32]) -> NDArray[Any]:
        """The labels, with -1 for none."""
        if (codes != NO_LABEL).all():
            return self.classes_[codes]
        classes = self.classes_ if self.classes_.dtype.kind in "if" else self.classes_.astype(object)
        return np.append(classes, -1)[codes]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(vars(self).get("estimator_"), Classifier), "estimator_")


def _chances(fitted: Any, X: Any) -> Floats:
    """Margins, through a softmax, do to rank the rows by."""
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(X)
    scores = fitted.decision_function(X)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _sharpened(chances: Floats) -> Floats:
    """Squared (Berthelot and others, 2019). A model's own probabilities, as they are, would teach it nothing."""
    return np.square(chances) / np.square(chances).sum(axis=1, keepdims=True)
