"""Any classifier, as a decision boundary needs it: its classes, its predictions as codes, and the columns it reads."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from fivefold.base import validation
from fivefold.core.errors import InputError
from fivefold.metrics._labels import Codes, as_labels
from fivefold.report.boundary_plane import Rows
from fivefold.report.series import Entrant
from fivefold.report.subjects import is_trained_model, refuse, require_fitted


class Judge(NamedTuple):
    """A classifier, and what it makes of the table."""

    model: Entrant
    classes: list[Any]
    classify: Callable[[Any], Codes]
    predicted: Codes
    used: list[int]  # the columns that it reads
    categories: list[int]  # and those that it takes for categories, whatever they hold

    @classmethod
    def of(cls, model: Entrant, rows: Rows) -> "Judge":
        estimator = model.values
        if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type) and is_classifier(estimator):
            require_fitted(estimator, model.argument)
            if get_tags(estimator).input_tags.pairwise:
                raise InputError(f"{model.argument} takes a precomputed matrix, and so has no columns to draw")
        if isinstance(estimator, type) or not (hasattr(estimator, "predict") and hasattr(estimator, "classes_")):
            refuse(estimator, "a fitted classifier", model.argument)
        if np.ndim(estimator.classes_[0]):
            raise InputError(f"{model.argument} predicts several targets; draw a classifier of one")
        classes = np.asarray(estimator.classes_).tolist()

        def classify(X: Any) -> Codes:
            return as_labels("the predictions", estimator.predict(X)).among(classes)

        try:
            predicted = classify(rows.X)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{model.argument} cannot predict X: {first_line(error)}") from None
        if predicted.min() < 0:
            raise InputError(f"{model.argument} predicts labels that are not among its classes_")
        return cls(model, classes, classify, predicted, *_reading(estimator, rows))


def _reading(estimator: Any, rows: Rows) -> tuple[list[int], list[int]]:
    """The places in the table of an estimator's columns, and of its categories."""
    is_trained = is_trained_model(estimator)
    names: Any = estimator._columns.names if is_trained else getattr(estimator, "feature_names_in_", None)
    by_name = {name.strip(): place for place, name in enumerate(rows.table.names)}
    is_named = names is not None and rows.table.named and all(name.strip() in by_name for name in names)
    used = [by_name[name.strip()] for name in names] if is_named else list(range(len(rows.table.columns)))
    schema = estimator._columns.schema if is_trained else getattr(estimator, "_schema", None)
    flags = np.full(len(used), type(estimator).__name__ == "CategoricalNB")
    if type(estimator).__module__.startswith("fivefold."):
        flags |= validation.categorical_mask(getattr(estimator, "categorical_features", None), len(used), names)
        if schema is not None:
            kinds = dict(zip(schema.names, schema.kinds, strict=True))
            flags |= [kinds.get(name) == "category" for name in (schema.names if names is None else names)]
    return used, np.array(used)[flags].tolist()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:240]
