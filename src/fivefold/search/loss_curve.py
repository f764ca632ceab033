"""The training loss by round, and what it says of a fit."""

from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fivefold.core.errors import InputError, warn_user
from fivefold.metrics._inputs import Floats, as_array

Status = Literal["converged", "not converged", "diverged"]

_SETTLED = 0.01  # of the whole fall, over the last tenth of the rounds
_REBOUND = 0.5  # of the whole fall
_COMPLAINTS = {
    "not converged": "the fit has not converged: its loss was still falling; give it more rounds",
    "diverged": "the fit diverged: its training loss rose; lower the learning rate",
}


class LossCurve(NamedTuple):
    training: Floats  # after each round
    held_out: Floats | None  # where the fit stopped early by some rows
    status: Status


def loss_curve(estimator: Any) -> LossCurve:
    """The loss after each round of a fitted iterative learner, or a list of such losses, with a verdict.

    It warns unless the verdict is "converged": that the last tenth of the rounds gained under 1% of the whole fall, in
    the held-out loss if there is one. "Diverged" means that the training loss gave back over half of its fall.
    """
    curve = read_loss_curve(estimator)
    if curve.status != "converged":
        warn_user(_COMPLAINTS[curve.status], ConvergenceWarning)
    return curve


def read_loss_curve(estimator: Any) -> LossCurve:
    if isinstance(estimator, LossCurve):
        return estimator
    if not hasattr(estimator, "fit"):
        training = as_array("estimator", estimator)
        if training.dtype.kind not in "iuf":
            raise InputError("estimator must be a fitted estimator, or a list of losses")
        return LossCurve(training.astype(np.float64), None, _status(training, training))
    estimator = estimator[-1] if hasattr(estimator, "steps") else estimator
    recorded = getattr(estimator, "loss_curve_", getattr(estimator, "train_score_", None))
    if recorded is None:
        raise InputError(f"this {type(estimator).__name__} has no loss by round: it is not fitted, or not iterative")
    training, held_out = np.asarray(recorded, np.float64), np.asarray(getattr(estimator, "validation_score_", []))
    if hasattr(estimator, "_converged"):  # a solver's own test is better than any reading of its curve
        return LossCurve(training, None, "converged" if estimator._converged else "not converged")
    if not len(held_out):
        return LossCurve(training, None, _status(training, training))
    return LossCurve(training, held_out, _status(training, held_out))


def _status(training: Floats, watched: Floats) -> Status:
    if not np.isfinite(training).all():
        return "diverged"
    if len(training) < 2:
        return "not converged"
    if training[-1] - training.min() > _REBOUND * (training[0] - training.min()) + 0.01 * abs(training[0]):
        return "diverged"
    late_gain = watched[: -max(1, len(watched) // 10)].min() - watched.min()
    return "not converged" if late_gain > _SETTLED * (watched[0] - watched.min()) else "converged"
