"""What the three learners share: how they take a table, and how they print."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.estimator import Classifier
from fivefold.base.parameters import NONE, whole
from fivefold.base.validation import boolean_columns
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.learners.rules.coding import CodedTable, code_table
from fivefold.learners.rules.multiway_tree import MultiwayTree
from fivefold.learners.rules.wording import Wording

_RULES_PRINTED = 50


class RuleClassifier(Classifier):
    _predictor_class: ClassVar[type]
    _categorical: NDArray[np.bool_]
    _booleans: Sequence[int] = ()
    _target_name: str | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules. A weight counts as so many rows."""
        data = self._training_data(X, y, sample_weight)
        self._booleans = boolean_columns(X)
        data.categorical[self._booleans] = True
        weights, n_threads = self._with_class_weight(data.y, data.weights), thread_count(self.n_jobs)
        table = code_table(data.X, data.categorical, data.y, weights, len(self.classes_), n_threads)
        self._categorical, self._target_name = data.categorical, targets.name_of(y)
        self._predictor = self._learn(table, n_threads)
        return self

    def _learn(self, table: CodedTable, n_threads: int) -> Any:
        raise NotImplementedError

    @property
    def n_rules_(self) -> int:
        """The number of rules that `export_text` gives."""
        self._require_fitted()
        return self._predictor.n_rules

    def export_text(self, *, feature_names: Sequence[str] | None = None, max_rules: int | None = None) -> str:
        """The model as if-then rules, a line each, in the table's own names and values.

        `feature_names` replaces the columns' names, and `max_rules` keeps only the first so many lines.
        """
        self._require_fitted()
        (whole(1) | NONE).check("max_rules", max_rules)
        numbered = [f"feature_{index}" for index in range(self.n_features_in_)]
        names = list(vars(self).get("feature_names_in_", numbered) if feature_names is None else feature_names)
        if len(names) != len(numbered):
            raise InputError(f"feature_names has {len(names)} names, but the model has {len(numbered)} features")
        wording = Wording(names, self._categorical, self._booleans, self._schema, self._target_name, self.classes_)
        lines = list(islice(self._lines(wording), min(max_rules or self.n_rules_, self.n_rules_)))
        if n_left := self.n_rules_ - len(lines):
            lines.append(f"... and {n_left:,} more; export_text() gives them all")
        return "\n".join(lines)

    def _lines(self, wording: Wording) -> Iterator[str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self!r}\n{self.export_text(max_rules=_RULES_PRINTED)}" if self.__sklearn_is_fitted__() else repr(self)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(isinstance(self._predictor, self._predictor_class), "kind")
        flags = vars(self).get("_categorical", ())
        self._require_loaded(np.shape(flags) == (self.n_features_in_,), "list of categories")
        self._require_loaded(isinstance(vars(self).get("_target_name", 0), str | None), "target")


class MultiwayTreeClassifier(RuleClassifier):
    _rules: ClassVar = {"max_depth": whole(1) | NONE}
    _predictor_class = MultiwayTree

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the information that the tree's splits gain."""
        self._require_fitted()
        gains = self._predictor.gains()
        return gains / (gains.sum() or 1.0)

    def get_depth(self) -> int:
        """The most questions that a row can be asked."""
        self._require_fitted()
        return len(self._predictor.layers()) - 1

    def get_n_leaves(self) -> int:
        """The number of leaves, each of which is a rule."""
        return self.n_rules_

    def _lines(self, wording: Wording) -> Iterator[str]:
        for rule in self._predictor.rules():
            premise = wording.premise(rule)
            yield f"{f'if {premise} then' if premise else 'always'} {wording.conclusion(rule)}"
