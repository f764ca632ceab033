"""What goes with what: frequent itemsets and association rules."""

from fivefold.base.catalog import Learner

LEARNERS = (
    Learner(
        estimator="AssociationRules",
        module="fivefold.learners.association.estimator",
        name="baskets",
        summary="items that are bought together, and what to suggest next",
        tasks=(),
        exemptions={"estimator_checks": "it takes baskets of items, not a matrix of numbers"},
    ),
)

STEPS = {"suggestions": "fivefold.learners.association.suggestions:Suggestions"}
