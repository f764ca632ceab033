"""A support vector machine's margin and support vectors, on the plane of a decision boundary."""

import copy
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse

from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Codes
from fivefold.report.boundary_plane import Plane
from fivefold.report.canvas import guide
from fivefold.report.keys import ClassKey, counted
from fivefold.report.subjects import Subject
from fivefold.report.wording import number

_ON_THE_MARGIN = 1e-2  # of a score; solvers stop short of putting rows exactly there
_MOST_RINGS = 300
_RING: dict[str, Any] = {"marker": "o", "linestyle": "none", "markerfacecolor": "none", "markeredgewidth": 0.7}


def is_machine(learner: Any) -> bool:
    """Ours or scikit-learn's."""
    return _has_kernel(learner) or any(base.__name__ == "LinearSVC" for base in type(learner).__mro__)


def _has_kernel(learner: Any) -> bool:
    return hasattr(learner, "support_") and hasattr(learner, "decision_function_shape")


def draw_margin(ax: Axes, key_ax: Axes, subject: Subject, plane: Plane, size: int, key: ClassKey) -> None:
    """Each class's edge of the margin, where its score is 1. The legend's entries go to `key_ax`."""
    n_classes = len(subject.learner.classes_)
    if n_classes > len(key.named):
        return
    x, y = plane.grid(size)
    scores = plane.ask(lambda rows: _scores(subject, rows), x.ravel(), y.ravel(), n_outputs=n_classes**2)
    edges = [(1, "--", "edge of the margin")]
    if n_classes > 2 and not _has_kernel(subject.learner):
        edges = [(1, "--", "a class's edge of its margin against the rest"), (-1, ":", "the far edge of that margin")]
    for level, dashes, label in edges:
        for score, colour in zip(scores.T, key.colours, strict=False):
            if score.min() < level < score.max():
                ax.contour(x, y, score.reshape(x.shape), [level], colors=colour, linestyles=dashes, linewidths=1.1)
        guide(key_ax, [], [], label, linestyle=dashes)


def _scores(subject: Subject, rows: Any) -> Floats:
    """(rows, classes). With a machine for each pair, a class's score is its least against any other."""
    learner, n_classes = copy.copy(subject.learner), len(subject.learner.classes_)
    learner.decision_function_shape = "ovo"
    scores = learner.decision_function(rows if subject.before is None else subject.before.transform(rows))
    if n_classes == 2:
        return np.column_stack([-scores, scores])
    if not _has_kernel(subject.learner):
        return scores
    against, (first, second) = np.full((len(scores), n_classes, n_classes), np.inf), np.triu_indices(n_classes, 1)
    against[:, first, second], against[:, second, first] = scores, -scores
    return against.min(axis=2)


def ring_support(ax: Axes, key_ax: Axes, subject: Subject, plane: Plane, truth: Codes | None) -> str:
    """Returns what to say of them."""
    learner = subject.learner
    if _has_kernel(learner):
        points, meaning = _support_vectors(subject, plane), "support vector"
        facts, lacking = counted(len(learner.support_), "support vector"), "give the training rows as X"
    else:
        points, meaning = (
            _rows_in_margin(subject, plane, truth),
            "on or past its edge of the margin: in training, a support vector",
        )
        facts, lacking = "" if points is None else f"{counted(len(points), 'row')} in or past the margin", "give y"
    if points is None:
        guide(key_ax, [], [], f"{lacking} to see the support vectors", linestyle="none")
    else:
        if len(points) > _MOST_RINGS:
            points = points[np.random.default_rng(0).choice(len(points), _MOST_RINGS, replace=False)]
            guide(key_ax, [], [], f"only {_MOST_RINGS:,} rings are drawn", linestyle="none")
        ax.plot(*points.T, color="#222222", markersize=9 if len(points) < 200 else 7, zorder=2.1, **_RING)
        guide(key_ax, [], [], meaning, markersize=9, **_RING)
    is_flat = len(learner.classes_) == 2 and hasattr(learner, "coef_") and subject.before is None
    if is_flat and (length := np.linalg.norm(_dense(learner.coef_))):
        facts += "\n" * bool(facts) + f"margin {number(2 / length)} wide"
    return facts


def _support_vectors(subject: Subject, plane: Plane) -> Floats | None:
    """After a pipeline's steps, or among jittered categories, they can only be placed as the training rows are."""
    learner, table = subject.learner, plane.rows.table
    vectors, support = _dense(learner.support_vectors_), learner.support_
    if subject.before is None:
        names = [name.strip() for name in getattr(learner, "feature_names_in_", ())] if table.named else []
        own = [names.index(table.names[axis.column].strip()) if names else axis.column for axis in plane.axes]
        vectors = vectors[:, own]
        if not any(axis.levels for axis in plane.axes):
            return vectors
    if support.max(initial=0) >= table.n_rows:
        return None
    if subject.before is None:
        found = np.column_stack([table.columns[axis.column].numbers()[support] for axis in plane.axes])
    else:
        found = _dense(subject.before.transform(plane.rows.take(support)))
    return _places(plane, support) if np.allclose(found, vectors, atol=1e-6 * np.abs(vectors).max(initial=0)) else None


def _rows_in_margin(subject: Subject, plane: Plane, truth: Codes | None) -> Floats | None:
    if truth is None:
        return None
    scores = _scores(subject, plane.rows.X)
    signs = np.where(truth[:, None] == np.arange(scores.shape[1]), 1, -1)
    return _places(plane, np.flatnonzero((signs * scores <= 1 + _ON_THE_MARGIN).any(axis=1)))


def _places(plane: Plane, rows: Codes) -> Floats:
    return np.column_stack([axis.places[rows] for axis in plane.axes])


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float64)
