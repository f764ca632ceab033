"""Association rules as an estimator, which can be saved and asked what a basket lacks."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Unsupervised
from fivefold.core.errors import warn_user
from fivefold.core.threads import thread_count
from fivefold.learners.association.eclat import mine
from fivefold.learners.association.mining import MOST, RULES, as_baskets, require_baskets
from fivefold.learners.association.rules import itemsets_frame, rules_frame, rules_of
from fivefold.learners.association.suggestions import Suggestions


class AssociationRules(Unsupervised):
    """Mines baskets for rules, and suggests what a basket lacks.

    `min_support`, `max_length` and `max_itemsets` are as in `frequent_itemsets`; `min_confidence`, `min_lift`,
    `max_consequent` and `max_rules` as in `association_rules`.

    Fitted: `itemsets_`, `rules_` and `n_baskets_`.
    """

    _rules: ClassVar = RULES
    _predictor: Suggestions

    def __init__(
        self,
        min_support: float = 0.01,
        min_confidence: float = 0.5,
        *,
        min_lift: float = 0.0,
        max_length: int | None = None,
        max_consequent: int | None = 1,
        max_itemsets: int = MOST,
        max_rules: int = MOST,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Mine the baskets `X`, in any form that `frequent_itemsets` takes. `y` is ignored."""
        self._forget_fit()
        self._check_parameters()
        baskets = require_baskets(as_baskets(X, {}))
        sets = mine(baskets, self.min_support, self.max_length, int(self.max_itemsets), thread_count(self.n_jobs))
        rules = rules_of(sets, self.min_confidence, self.min_lift, self.max_consequent, self.max_rules)
        self.n_baskets_ = baskets.n_baskets
        self._predictor = Suggestions(*sets, np.array(rules))
        return self

    def predict(self, X: Any) -> NDArray[np.object_]:
        """For each basket, the item that it lacks by the surest rule with a lift of 1 or more; None if none applies."""
        self._require_fitted()
        return self._predictor.offered(self._predictor.best_rules(as_baskets(X, {}), warn_user))

    @property
    def itemsets_(self) -> Any:
        """The frame that `frequent_itemsets` gives."""
        self._require_fitted()
        return itemsets_frame(self._predictor.itemsets)

    @property
    def rules_(self) -> Any:
        """The frame that `association_rules` gives."""
        self._require_fitted()
        return rules_frame(self._predictor.itemsets, self._predictor.rules)

    def _check_loaded(self) -> None:
        self._require_loaded(isinstance(vars(self).get("_predictor"), Suggestions), "kind")
