"""The figures by which models are judged, their intervals, and the ways to validate. See docs/metrics.md.

Names and the order of arguments are scikit-learn's where it has them. Each name is imported on first use.
"""

from importlib import import_module
from typing import Any

_NAMES = {
    "fivefold.metrics._regression": """mean_squared_error root_mean_squared_error mean_absolute_error r2_score
        huber_loss epsilon_insensitive_loss mean_pinball_loss""",
    "fivefold.metrics._margins": "logistic_loss exponential_loss hinge_loss squared_hinge_loss",
    "fivefold.metrics._probabilities": "softmax cross_entropy log_loss brier_score_loss calibration_curve",
    "fivefold.metrics._decisions": "accuracy_score error_rate mean_cost",
    "fivefold.metrics._confusion": """confusion_matrix precision_score recall_score f1_score fbeta_score
        true_positive_rate false_positive_rate balanced_accuracy_score matthews_corrcoef""",
    "fivefold.metrics._curves": "roc_curve precision_recall_curve average_precision_score break_even_point",
    "fivefold.metrics._auc": "roc_auc_score",
    "fivefold.metrics._thresholds": "best_threshold",
    "fivefold.metrics._information": "entropy joint_entropy conditional_entropy information_gain gain_ratio gini",
    "fivefold.metrics._partitions": "adjusted_rand_score normalized_mutual_info_score",
    "fivefold.metrics._silhouette": "silhouette_score silhouette_samples",
    "fivefold.metrics._label_sets": "hamming_loss",
    "fivefold.metrics._ranking": "ndcg_score mean_average_precision mean_reciprocal_rank",
    "fivefold.metrics._sequences": """token_accuracy span_f1_score attachment_score edit_distance edit_error_rate
        sequence_error_rate""",
    "fivefold.metrics._uncertainty": "confidence_interval paired_comparison",
    "fivefold.metrics._figure": "UndefinedMetricWarning",
    "fivefold.search.validation": "cross_validate cross_val_score learning_curve",
    "fivefold.search.loss_curve": "loss_curve",
    "fivefold.search.no_free_lunch": "no_free_lunch",
    "sklearn.model_selection": """train_test_split KFold StratifiedKFold RepeatedKFold RepeatedStratifiedKFold
        GroupKFold TimeSeriesSplit""",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fivefold.metrics' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
