"""Charts that judge models, and pictures of what they learnt. Each returns a matplotlib `Figure`. See docs/plots.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fivefold.report.calibration import calibration_curve
from fivefold.report.confusion import confusion_matrix
from fivefold.report.progress import learning_curve, loss_curve
from fivefold.report.ranking import precision_recall_curve, roc_curve
from fivefold.report.residuals import residuals
from fivefold.report.surrogates import surrogate_losses

if TYPE_CHECKING:
    from fivefold.report.arcs import dependency_tree
    from fivefold.report.boundary import decision_boundary
    from fivefold.report.network import bayesian_network
    from fivefold.report.regularization import regularization_path
    from fivefold.report.tree import tree

__all__ = [
    "bayesian_network",
    "calibration_curve",
    "confusion_matrix",
    "decision_boundary",
    "dependency_tree",
    "learning_curve",
    "loss_curve",
    "precision_recall_curve",
    "regularization_path",
    "residuals",
    "roc_curve",
    "surrogate_losses",
    "tree",
]

# Imported on first use, since they load scikit-learn and the learners.
_PICTURES = {
    "bayesian_network": "network",
    "decision_boundary": "boundary",
    "dependency_tree": "arcs",
    "regularization_path": "regularization",
    "tree": "tree",
}


def __getattr__(name: str) -> Any:
    if name not in _PICTURES:
        raise AttributeError(f"module 'fivefold.plot' has no attribute {name!r}")
    return getattr(import_module(f"fivefold.report.{_PICTURES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
