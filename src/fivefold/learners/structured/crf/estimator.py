"""The linear-chain conditional random field (Lafferty, McCallum and Pereira, 2001).

A sequence of tags scores the weights of each token's features with its tag, plus those of neighbouring tags, and has
the probability exp(score) / Z. Training minimises

    Σ (log Z − score of the true tags)  +  c2 ‖weights‖²

by L-BFGS. A step costs tokens × tags².
"""

from collections import defaultdict
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import Rule, real, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.engines.optimize.lbfgs import minimize
from fivefold.learners.structured.crf.chain import Chain, Floats
from fivefold.learners.structured.crf.features import are_words, encoded
from fivefold.learners.structured.crf.likelihood import Likelihood
from fivefold.learners.structured.sequences import as_lists, coded, require_paired, sorted_symbols
from fivefold.metrics._sequences import token_accuracy

MOST_TAGS = 500

_FLAT = 1e-7


class CRF(Estimator):
    """Tags each token of a sentence.

    A sentence is a list of words, which get built-in features for English and Chinese; or of dicts of features, in
    which a text value names a feature and a number weighs one. `c2` is the L2 penalty, as in CRFsuite. It stops when
    ten steps have lowered the loss by less than the share `tol`, or after `max_iter` steps.

    Fitted: `classes_`, `transition_features_`, `state_features_`, `loss_curve_` and `n_iter_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {"c2": real(0), "max_iter": whole(1), "tol": real(0)}
    _predictor: Chain

    def __init__(self, *, c2: float = 0.1, max_iter: int = 500, tol: float = 1e-3, n_jobs: int | None = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """`y` has a list of tags for each sentence."""
        self._forget_fit()
        self._check_parameters()
        X, y = as_lists("X", X, "tokens"), as_lists("y", y, "tags")
        require_paired(X, y, item_by_item=True)
        if not 0 < len(tags := sorted_symbols("y", y)) <= MOST_TAGS:
            raise InputError(f"there are {len(tags):,} different tags, and a CRF takes from 1 to {MOST_TAGS}")
        numbers: dict[str, int] = defaultdict(count().__next__)  # each new feature gets the next
        data = encoded(X, lambda names: map(numbers.__getitem__, names))

        loss = Likelihood(data, coded(y, tags), len(tags), float(self.c2), thread_count(self.n_jobs))
        start = np.zeros(len(loss.scales))
        point, self.loss_curve_, converged = minimize(loss, start, _FLAT, self.max_iter, least_fall=self.tol)
        self.n_iter_ = len(self.loss_curve_)
        if not converged and self.n_iter_ == self.max_iter:
            warn_user(f"CRF has not converged in {self.max_iter:,} steps; raise max_iter or c2", ConvergenceWarning)

        self.classes_ = np.array(tags, object if isinstance(tags[0], str) else None)
        self._predictor = Chain(tags, list(numbers), are_words(X), *loss.weights(point * loss.scales))
        return self

    def predict(self, X: Any) -> list[list[Any]]:
        """The likeliest tags of each sentence, taken together."""
        self._require_fitted()
        return self._predictor.best_tags(as_lists("X", X, "tokens"))

    def predict_proba(self, X: Any) -> list[Floats]:
        """For each sentence, each token's probability of each of `classes_`."""
        self._require_fitted()
        return self._predictor.marginals(as_lists("X", X, "tokens"))[0]

    def predict_marginals(self, X: Any) -> list[list[dict[Any, float]]]:
        """`predict_proba`, with a dict for each token."""
        return [
            [dict(zip(self._predictor.tags, row, strict=True)) for row in one.tolist()] for one in self.predict_proba(X)
        ]

    def log_partition(self, X: Any) -> Floats:
        """Each sentence's log Z."""
        self._require_fitted()
        return self._predictor.marginals(as_lists("X", X, "tokens"))[1]

    def score(self, X: Any, y: Any) -> float:
        """The share of tokens tagged rightly."""
        return token_accuracy(y, self.predict(X))

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weight of each tag and the next; None stands for the start or the end."""
        self._require_fitted()
        tags = [*self._predictor.tags, None]
        return {(tags[a], tags[b]): float(weight) for (a, b), weight in np.ndenumerate(self._predictor.transitions)}

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each feature with each tag that it was seen with."""
        self._require_fitted()
        own = self._predictor
        features = np.arange(len(own.features)).repeat(np.diff(own.starts))
        pairs = zip(features, own.paired_tags, own.values.tolist(), strict=True)
        return {(own.features[feature], own.tags[tag]): weight for feature, tag, weight in pairs}

    def _check_loaded(self) -> None:
        self._require_loaded(isinstance(vars(self).get("_predictor"), Chain), "kind")
