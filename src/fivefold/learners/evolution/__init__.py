"""Evolution: formulas by genetic programming, and sets of columns by a genetic algorithm."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

LEARNERS = (
    *(
        Learner(
            estimator=estimator,
            module="fivefold.learners.evolution.symbolic",
            name="symbolic",
            summary=summary,
            tasks=tasks,
            rank=200,
            most_rows=0,
            calibrated=False,
            space={"parsimony": Range(0.3, 3.0, log=True), "max_size": Range(20, 80)},
            quick={"population_size": 200, "n_iter_no_change": 1, "max_samples": 200, "max_size": 24},
            exemptions={
                "shift_invariance": "a formula is in the columns' own units, where a shift costs nodes",
                "scale_invariance": "a formula is in the columns' own units, where a factor costs nodes",
                "equal_weights": "larger weights weaken the penalty",
            },
        )
        for estimator, tasks, summary in (
            ("SymbolicRegressor", REGRESSION, "a readable formula, found by genetic programming"),
            ("SymbolicClassifier", CLASSIFICATION, "a readable formula for the log odds, found by genetic programming"),
        )
    ),
    Learner(
        estimator="GeneticFeatureSelector",
        module="fivefold.learners.evolution.selection",
        name="genetic-selection",
        summary="the columns that suit an estimator best, found by a genetic algorithm",
        tasks=(),
    ),
)

STEPS = {"formulas": "fivefold.learners.evolution.predictor:FormulaPredictor"}
