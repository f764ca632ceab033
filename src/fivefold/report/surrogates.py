"""The losses that classifiers minimise in place of the number of errors."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fivefold import metrics
from fivefold.metrics._inputs import require_number
from fivefold.report.canvas import COLOURS, axes_for, finish

_LOSSES = (
    ("logistic_loss", 1 / math.log(2), "-", "logistic, in bits so that it bounds the 0-1 loss: log₂(1 + exp(−m))"),
    ("exponential_loss", 1, "--", "exponential: exp(−m)"),
    ("hinge_loss", 1, "-.", "hinge: max(0, 1 − m)"),
    ("squared_hinge_loss", 1, ":", "squared hinge: max(0, 1 − m)²"),
)


def surrogate_losses(*, limit: float = 3.0, ax: Axes | None = None) -> Figure:
    """The logistic, exponential, hinge and squared hinge losses beside the 0-1 loss, for margins within ±`limit`.

    The logistic loss is in bits, `metrics.logistic_loss` over ln 2, so that like the others it is 1 at a margin of 0.
    """
    limit, ax = require_number("limit", limit, 0, 100, ends=False), axes_for(ax)
    margins = np.union1d(np.linspace(-limit, limit, 201), [0, min(1, limit)])  # with the corners
    ax.plot([-limit, 0, 0, limit], [1, 1, 0, 0], color="black", linewidth=2, label="0-1 loss")
    for (metric, factor, dashes, label), colour in zip(_LOSSES, COLOURS, strict=False):
        losses = [factor * getattr(metrics, metric)([1], [margin]) for margin in margins]
        ax.plot(margins, losses, color=colour, linestyle=dashes, linewidth=1.8, label=label)
    ax.set(xlim=(-limit, limit), ylim=(-0.03 * (limit + 2), limit + 2))
    return finish(ax, "Surrogate losses", "Margin m = y f(x), negative for an error", "Loss", "upper right")
