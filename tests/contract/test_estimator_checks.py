"""scikit-learn's estimator checks, on every estimator in the catalog with its default arguments."""

from unittest import SkipTest

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.utils._test_common.instance_generator import PER_ESTIMATOR_XFAIL_CHECKS
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import has_fit_parameter

import fivefold
from fivefold.base import catalog
from fivefold.search.candidates import Candidate
from fivefold.search.fitting import in_own_units

every_learner = pytest.mark.parametrize("learner", catalog.learners(), ids=lambda learner: learner.estimator)


def name_of(check):
    return name_of(check.func) if hasattr(check, "func") else check.__name__


def applies(estimator, check):
    """As for its own MLPClassifier, scikit-learn skips the check of a method that the estimator lacks."""
    return hasattr(estimator, "decision_function") or not name_of(check).endswith("output_format_decision_function")


CHECKS = [
    pytest.param(estimator, check, id=f"{learner.estimator}-{name_of(check)}")
    for learner in catalog.learners()
    if "estimator_checks" not in learner.exemptions
    for estimator, check in estimator_checks_generator(learner.load()())
    if name_of(check) not in learner.exemptions and applies(estimator, check)
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learn_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips itself
    try:
        check(estimator)
    except SkipTest as skip:
        pytest.fail(f"the check did not run: {skip}")


@every_learner
def test_exempt_only_where_scikit_learn_is(learner):
    counterparts = (learner.estimator, f"Hist{learner.estimator.replace('Symmetric', 'Gradient')}")
    theirs = {
        check
        for kind, checks in PER_ESTIMATOR_XFAIL_CHECKS.items()
        if kind.__name__ in counterparts
        for check in checks
    }
    has_no_counterpart = learner.estimator in ("KMedians", "KModes", "KPrototypes")
    assert {name for name in learner.exemptions if name.startswith("check_")} <= theirs or has_no_counterpart
    assert all(learner.exemptions.values()) and not (learner.tasks and "estimator_checks" in learner.exemptions)


@every_learner
def test_entry_describes_its_estimator(learner):
    assert getattr(fivefold, learner.estimator) is learner.load()
    estimator = learner.load()()
    if learner.tasks:
        assert is_classifier(estimator) == (learner.tasks != catalog.REGRESSION)
        assert has_fit_parameter(estimator, "sample_weight") != ("weights" in learner.exemptions)
        assert ("categorical_features" in estimator.get_params()) == ("categories" in learner.inputs)

    extremes = [
        {name: value}
        for name, values in learner.space.items()
        for value in ((values.low, values.high) if isinstance(values, catalog.Range) else values)
    ]
    for settings in (*learner.portfolio, *extremes):
        parameters = in_own_units(Candidate.of(learner, settings).parameters, np.eye(2), np.arange(2))
        learner.load()(**parameters)._check_parameters()


def test_a_name_picks_one_estimator_for_each_task():
    pairs = [(learner.name, task) for learner in catalog.learners() for task in learner.tasks]
    assert len(set(pairs)) == len(pairs)
