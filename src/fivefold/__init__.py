"""Classical machine learning, from a table to a model.

Every name is imported on first use, so that `import fivefold` loads none of Numba, scikit-learn and polars.
"""

from importlib import import_module
from typing import Any

from fivefold.base import catalog as _catalog

__version__ = "0.1.0"

_WORKFLOW = {
    "AutoClassifier": "fivefold.search.auto",
    "AutoRegressor": "fivefold.search.auto",
    "FivefoldWarning": "fivefold.core.errors",
    "InputError": "fivefold.core.errors",
    "Sentence": "fivefold.learners.structured.sentence",
    "Store": "fivefold.deploy.store.store",
    "TableEncoder": "fivefold.data.features.table_encoder",
    "association_rules": "fivefold.learners.association.mining",
    "explain": "fivefold.model.explanation.interface",
    "frequent_itemsets": "fivefold.learners.association.mining",
    "load": "fivefold.model.file",
    "monitor": "fivefold.deploy.monitor.findings",
    "partial_dependence": "fivefold.model.explanation.interface",
    "permutation_importance": "fivefold.model.explanation.interface",
    "profile": "fivefold.data.profiling.profile",
    "read_conll": "fivefold.data.conll",
    "read_conllu": "fivefold.data.conll",
    "read_table": "fivefold.data.reading",
    "save": "fivefold.model.file",
    "train": "fivefold.search.training",
    "write_conllu": "fivefold.data.conll",
}


_NAMESPACES = {"metrics": "fivefold.metrics", "plot": "fivefold.plot"}


def _modules_by_name() -> dict[str, str]:
    return _WORKFLOW | _NAMESPACES | {learner.estimator: learner.module for learner in _catalog.learners()}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(_modules_by_name())
    module = _modules_by_name().get(name)
    if module is None:
        raise AttributeError(f"module 'fivefold' has no attribute {name!r}")
    globals()[name] = value = import_module(module) if name in _NAMESPACES else getattr(import_module(module), name)
    return value


def __dir__() -> list[str]:
    return sorted([*_modules_by_name(), "__version__"])
