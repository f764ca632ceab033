"""Charts that judge models. Each function returns a matplotlib `Figure`, made without pyplot. See docs/plots.md."""

from fivefold.report.calibration import calibration_curve
from fivefold.report.confusion import confusion_matrix
from fivefold.report.progress import learning_curve, loss_curve
from fivefold.report.ranking import precision_recall_curve, roc_curve
from fivefold.report.residuals import residuals
from fivefold.report.surrogates import surrogate_losses

__all__ = [
    "calibration_curve",
    "confusion_matrix",
    "learning_curve",
    "loss_curve",
    "precision_recall_curve",
    "residuals",
    "roc_curve",
    "surrogate_losses",
]


def __dir__() -> list[str]:
    return __all__
