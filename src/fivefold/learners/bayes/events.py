"""Naive Bayes for documents, in its two event models (McCallum and Nigam, 1998).

    multinomial   P(x | c) ∝ Π θⱼ^xⱼ                     θⱼ = (N(j, c) + α) / (Σ N(·, c) + α columns)
    Bernoulli     P(x | c) = Π θⱼ^xⱼ (1 - θⱼ)^(1 - xⱼ)   θⱼ = (N(j, c) + α) / (N(c) + 2α)

Fitting is one pass over the stored cells, and predicting one for each class. Departure: a missing cell drops out of
the counts and of the product.
"""

import math
from typing import Any, ClassVar

import numpy as np

from fivefold.base.parameters import NONE, real
from fivefold.core.errors import InputError
from fivefold.core.threads import blocks, parallel_map, thread_count
from fivefold.learners.bayes.classifier import AMOUNTS, IncrementalClassifier
from fivefold.learners.bayes.event_predictor import EventPredictor, Events
from fivefold.learners.bayes.posterior import Array, log, row_blocks, shares

_MOST_SHARDS = 8
_LOG_OF_ZERO = -1000.0  # with no smoothing; a true -inf would make NaN of an absent word


class _EventModel(IncrementalClassifier):
    _rules: ClassVar = {"alpha": real(0) | AMOUNTS}
    _predictor: EventPredictor
    feature_count_: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def _count(self, data: Any, threshold: float | None) -> tuple[Array, Array]:
        """The weight of the events, with those of earlier batches, and of this batch's missing cells."""
        shape = len(self.classes_), self.n_features_in_

        def count(shard: list[slice]) -> tuple[Array, Any]:
            counts, missing = np.zeros(shape), None
            for rows in shard:
                events, gaps = Events.read(data.X, rows, threshold)
                if threshold is None:
                    self._check_events(events)
                events.add_by_class(data.y[rows], data.weights[rows], counts)
                if gaps:
                    missing = np.zeros(shape) if missing is None else missing
                    gaps.add_by_class(data.y[rows], data.weights[rows], missing)
            return counts, 0.0 if missing is None else missing

        # Each shard has its own table, so there are few of them where the table is large beside the data.
        pieces, n_shards = row_blocks(data.X), int(np.clip(data.X.size // (2 * math.prod(shape)), 1, _MOST_SHARDS))
        shards = [pieces[some] for some in blocks(len(pieces), math.ceil(len(pieces) / n_shards))]
        (counts, missing), *others = parallel_map(count, shards, thread_count(self.n_jobs))
        with np.errstate(over="ignore"):
            for more, more_missing in others:
                counts += more
                missing += more_missing
            if self.__sklearn_is_fitted__():
                counts += self.feature_count_
            if not np.isfinite(counts.sum()):
                raise InputError(f"the data holds numbers too large for {type(self).__name__}; rescale it")
        return counts, missing

    def _check_events(self, events: Events) -> None:
        raise NotImplementedError

    def _column_of(self, events: Events, at: Any) -> int:
        return int(events.columns[at] if len(events.starts) else at % self.n_features_in_)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, EventPredictor), "kind")
        self._require_loaded(np.shape(self.class_count_) == (self._predictor.n_outputs,), "class_count_")
        self._require_loaded(np.shape(self.feature_count_) == self._predictor.slopes.shape, "feature_count_")


class MultinomialNB(_EventModel):
    """Naive Bayes for counts, or for weights such as tf-idf. `alpha` is added to each count."""

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _learn(self, data: Any) -> None:
        class_counts, alpha = self._class_counts(data), self._alpha()
        log_prior = self._log_prior(class_counts)
        self.feature_count_, _ = self._count(data, None)
        self.class_count_, self.class_log_prior_ = class_counts, log_prior
        self.feature_log_prob_ = log(shares(self.feature_count_ + alpha))
        slopes = self.feature_log_prob_ if alpha.min() > 1e-100 else np.maximum(self.feature_log_prob_, _LOG_OF_ZERO)
        self._predictor = EventPredictor(log_prior, slopes, None, None)

    def _check_events(self, events: Events) -> None:
        if events.values.min(initial=0) < 0:
            column = self._column_of(events, events.values.argmin())
            self._refuse_negative(column, "cannot be a count; use GaussianNB or NaiveBayes for measurements")


class BernoulliNB(_EventModel):
    """Naive Bayes for what is present or absent. A cell above `binarize` is present; with `None`, X holds 0 and 1."""

    _rules: ClassVar = {"binarize": NONE | real(-math.inf, ends="()")}
    _missing_count: Any

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, data: Any) -> None:
        class_counts, alpha = self._class_counts(data), self._alpha()
        log_prior, threshold = self._log_prior(class_counts), None if self.binarize is None else float(self.binarize)
        counts, missing = self._count(data, threshold)
        self._missing_count = missing + self._missing_count if self.__sklearn_is_fitted__() else missing
        self.feature_count_, self.class_count_, self.class_log_prior_ = counts, class_counts, log_prior
        totals = class_counts[:, None] - self._missing_count
        self.feature_log_prob_, log_absent, slopes = (np.empty(counts.shape) for _ in range(3))

        def estimate(labels: slice) -> None:
            present, total = counts[labels], totals[labels]
            # With neither rows nor smoothing, the chances are even.
            added = alpha if alpha.all() else np.where(total + alpha > 0, alpha, 1)
            log_total = log(total + 2 * added)
            self.feature_log_prob_[labels] = log(present + added) - log_total
            log_absent[labels] = np.maximum(log(np.maximum(total - present, 0) + added) - log_total, _LOG_OF_ZERO)
            slopes[labels] = np.maximum(self.feature_log_prob_[labels], _LOG_OF_ZERO) - log_absent[labels]

        parallel_map(estimate, row_blocks(counts), thread_count(self.n_jobs))
        self._predictor = EventPredictor(log_prior, slopes, log_absent, threshold)

    def _as_matrix(self, X: Any) -> Any:
        X = super()._as_matrix(X)
        if not isinstance(X, np.ndarray) and (self.binarize or 0) < 0:
            raise InputError("a negative binarize would fill a sparse matrix; pass X.toarray()")
        return X

    def _check_events(self, events: Events) -> None:
        if (outside := (events.values < 0) | (events.values > 1)).any():
            name = self._name_of(self._column_of(events, outside.argmax()))
            raise InputError(f"column {name!r} holds values outside 0 to 1; set binarize to a threshold")
