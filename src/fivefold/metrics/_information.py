"""How mixed a column of labels is, and how much another column tells of it. Entropies are in bits (Shannon, 1948)."""

from typing import Any

import numpy as np

from fivefold.core.errors import warn_user
from fivefold.metrics._figure import Figure, UndefinedError, metric
from fivefold.metrics._inputs import Floats, as_shares
from fivefold.metrics._labels import Codes, as_labels


def _columns(y: Any, features: tuple[Any, ...], sample_weight: Any) -> tuple[list[Codes], Floats]:
    classes, codes = as_labels("y", y)
    are_fractions = all(isinstance(label, float) and 0 <= label < 1 for label in classes)
    if are_fractions and np.isclose(np.array(classes)[codes].sum(), 1):
        warn_user("y sums to 1 but is read as labels; for a distribution, give the classes and sample_weight=shares")
    columns = [codes, *(as_labels("feature", feature, len(codes)).codes for feature in features)]
    return columns, as_shares(sample_weight, len(codes))


def entropy_of(columns: list[Codes], weights: Floats) -> float:
    cells = columns[0]
    for codes in columns[1:]:
        cells = np.unique(cells * (codes.max() + 1) + codes, return_inverse=True)[1]
    masses = np.bincount(cells, weights)
    masses = masses[masses > 0]
    return float((masses * np.log2(masses.sum() / masses)).sum() / masses.sum())


def gain_of(y: Codes, feature: Codes, weights: Floats) -> float:
    own, other = entropy_of([y], weights), entropy_of([feature], weights)
    return min(max(0.0, own + other - entropy_of([y, feature], weights)), own, other)


@metric
def entropy(y: Any, *, sample_weight: Any = None) -> Figure:
    """H(y) = -Σ p log₂ p, in bits, over the shares p of the labels."""
    return Figure(entropy_of(*_columns(y, (), sample_weight)))


@metric
def joint_entropy(y: Any, feature: Any, *more: Any, sample_weight: Any = None) -> Figure:
    """The entropy, in bits, of the combinations of `y`, `feature` and any `more` columns."""
    return Figure(entropy_of(*_columns(y, (feature, *more), sample_weight)))


@metric
def conditional_entropy(y: Any, feature: Any, *, sample_weight: Any = None) -> Figure:
    """H(y | feature): the mean entropy of `y` among rows with the same value of `feature`."""
    columns, weights = _columns(y, (feature,), sample_weight)
    return Figure(max(0.0, entropy_of(columns, weights) - entropy_of(columns[1:], weights)))


@metric
def information_gain(y: Any, feature: Any, *, sample_weight: Any = None) -> Figure:
    """The bits that `feature` tells of `y`, H(y) - H(y | feature), by which ID3 chooses a split."""
    (labels, values), weights = _columns(y, (feature,), sample_weight)
    return Figure(gain_of(labels, values, weights))


@metric
def gain_ratio(y: Any, feature: Any, *, sample_weight: Any = None) -> Figure:
    """The information gain over the entropy of `feature`, by which C4.5 avoids favouring those of many values."""
    (labels, values), weights = _columns(y, (feature,), sample_weight)
    if not (split := entropy_of([values], weights)):
        raise UndefinedError("the feature is the same in every row")
    return Figure(gain_of(labels, values, weights) / split)


@metric
def gini(y: Any, *, sample_weight: Any = None) -> Figure:
    """1 - Σ p²: the chance that two rows drawn at random differ in label."""
    (labels,), weights = _columns(y, (), sample_weight)
    masses = np.bincount(labels, weights)
    shares = masses / masses.sum()
    return Figure(float(shares @ (1 - shares)))
