"""Scoring a fitted estimator by a metric: which of its outputs the metric takes, and in what form."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fivefold import metrics
from fivefold.base.columns import nearest
from fivefold.core.errors import InputError
from fivefold.metrics._labels import as_classes, positive_label

Scorer = Callable[[Any, Any, Any, Any], float]  # of an estimator, X, y and the weights

# Our short names and scikit-learn's. Any of them may start with `neg_`; a rate may end in `_macro` and the like.
_FUNCTIONS = {
    "accuracy": "accuracy_score",
    "average_precision": "average_precision_score",
    "balanced_accuracy": "balanced_accuracy_score",
    "brier": "brier_score_loss",
    "brier_score": "brier_score_loss",
    "f1": "f1_score",
    "mae": "mean_absolute_error",
    "mcc": "matthews_corrcoef",
    "mse": "mean_squared_error",
    "precision": "precision_score",
    "r2": "r2_score",
    "recall": "recall_score",
    "rmse": "root_mean_squared_error",
    "roc_auc": "roc_auc_score",
    "roc_auc_ovr": "roc_auc_score",
}
_FULL_NAMES = [
    *_FUNCTIONS.values(),
    *(name for name in metrics.__all__ if name.endswith(("_loss", "_rate"))),
    "break_even_point",
    "cross_entropy",
]
# By the name of a metric's second argument, the methods that can give it.
_METHODS = {
    "y_proba": ("predict_proba",),
    "y_score": ("predict_proba", "decision_function"),
    "pred_decision": ("decision_function",),
    "scores": ("decision_function", "predict_log_proba"),
}


def scorer_for(scoring: Any, estimator: Any) -> Scorer:
    """`scoring` is a name, a function of the true values and the predictions, or one of an estimator, X and y."""
    sign = 1
    if scoring is None:
        kind = estimator.__sklearn_tags__().estimator_type if hasattr(estimator, "__sklearn_tags__") else None
        if kind not in ("classifier", "regressor"):
            raise InputError(f"name a metric with scoring=, since a {type(estimator).__name__} has no default one")
        scoring = "accuracy" if kind == "classifier" else "r2"
    if isinstance(scoring, str):
        sign, scoring = -1 if scoring.startswith("neg_") else 1, _named(scoring.removeprefix("neg_"))
    if not callable(scoring):
        raise InputError(f"scoring must be a metric or the name of one, not {scoring!r}")
    parameters = inspect.signature(scoring).parameters
    first, second = [*list(parameters), "", ""][:2]
    methods = _METHODS.get(second, ("predict",))

    def score(fitted: Any, X: Any, y: Any, weights: Any) -> float:
        options = {} if weights is None else {"sample_weight": weights}
        if first == "estimator" or second == "X":
            return float(scoring(fitted, X, y, **options))
        method = next((method for method in methods if hasattr(fitted, method)), None)
        if method is None:
            raise InputError(f"scoring needs {methods[0]}, which a {type(fitted).__name__} lacks; choose another")
        predicted = getattr(fitted, method)(X)
        # A fold may lack a class, and the positive class must not vary with the fold.
        classes = list(getattr(fitted, "classes_", []))
        positive = parameters["pos_label"].default if "pos_label" in parameters else None
        if method != "predict" and "labels" in parameters:
            options["labels"] = classes
        elif len(classes) == 2 and "pos_label" in parameters and positive is None:
            options["pos_label"] = positive_label(as_classes(classes), None, prefer_one=method == "predict")
        if method != "predict" and len(classes) == 2:
            is_first = positive == classes[0]
            if np.ndim(predicted) == 1:
                predicted = -predicted if is_first else predicted
            elif second != "scores":
                predicted = predicted[:, 0 if is_first else 1]
        return sign * float(scoring(y, predicted, **options))

    return score


def _named(name: str) -> Callable[..., Any]:
    rate, _, average = name.partition("_")
    if rate in ("f1", "precision", "recall") and average in ("macro", "micro", "weighted"):
        return partial(_named(rate), average=average)
    if name in ("roc_auc_ovo", "roc_auc_ovo_weighted", "roc_auc_ovr_weighted"):
        scheme, _, average = name.removeprefix("roc_auc_").partition("_")
        return partial(metrics.roc_auc_score, multi_class=scheme, average=average or "macro")
    if name not in _FUNCTIONS and name not in _FULL_NAMES:
        guess = nearest(name, [*_FUNCTIONS, *_FULL_NAMES])
        advice = f"did you mean {guess!r}?" if guess else "pass a function from fivefold.metrics instead"
        raise InputError(f"scoring names no metric {name!r}; {advice}")
    return getattr(metrics, _FUNCTIONS.get(name, name))
