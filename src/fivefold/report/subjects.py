"""The estimator that a picture is of: out of its pipeline or search, with the names of its columns."""

from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fivefold.base.columns import list_some, nearest, quote
from fivefold.base.parameters import whole
from fivefold.core.errors import InputError


class Subject(NamedTuple):
    learner: Any
    before: Any  # a pipeline of the steps that feed it, or None

    @property
    def name(self) -> str:
        return type(self.learner).__name__

    def column_names(self, given: Any, count: int) -> list[Any]:
        """Of the learner's own columns, which the steps before it may have made."""
        known = getattr(self.learner, "feature_names_in_", None)
        if known is None and self.before is not None:
            with suppress(AttributeError, ValueError):  # a step need not name its columns
                known = self.before.get_feature_names_out()
        return names_or([f"x{column}" for column in range(count)] if known is None else list(known), given)


def subject_of(estimator: Any) -> Subject:
    steps: list[Any] = []
    while isinstance(estimator := getattr(estimator, "best_estimator_", estimator), Pipeline):
        *earlier, estimator = (step for _, step in estimator.steps)
        steps += earlier
    return Subject(estimator, Pipeline([(str(place), step) for place, step in enumerate(steps)]) if steps else None)


def names_or(known: list[Any], feature_names: Any) -> list[Any]:
    if feature_names is None:
        return known
    if np.asarray(feature_names, object).shape != (len(known),):
        raise InputError(f"feature_names must be a list of {len(known):,} names, one for each column")
    return list(feature_names)


def is_trained_model(estimator: Any) -> bool:
    """Known by its module, since importing that would load polars."""
    return type(estimator).__module__ == "fivefold.model.trained"


def require_fitted(estimator: Any, argument: str = "estimator") -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError(f"{argument} is not fitted; call its fit first") from None


def refuse(estimator: Any, wanted: str, argument: str = "estimator") -> NoReturn:
    given = type(estimator).__name__
    if isinstance(estimator, type):
        given = f"the class {estimator.__name__} itself"
    elif is_trained_model(estimator):
        given = f"a {estimator.task} model from train"
    elif type(estimator).__module__.startswith("sklearn."):
        given = f"scikit-learn's {given}"
    raise InputError(f"{argument} must be {wanted}, not {given}")


def find_column(argument: str, column: Any, names: list[Any]) -> int:
    """By name, or else by position."""
    texts = [str(name) for name in names]
    if isinstance(column, str) and column in texts:
        return texts.index(column)
    if whole(0, len(names) - 1).accepts(column):
        return int(column)
    guess = nearest(column, texts) if isinstance(column, str) else None
    advice = f"did you mean {quote(guess)}?" if guess else f"give a position from 0, or one of {list_some(texts, 8)}"
    raise InputError(f"{argument} names {quote(column)}, which is not there; {advice}")
