import json
from importlib import resources

import pytest

from fivefold.base import catalog
from fivefold.base.catalog import REGRESSION, Learner, Range
from fivefold.search.candidates import Candidate, Proposer, Standing

PORTFOLIO = json.loads(resources.files("fivefold.search").joinpath("portfolio.json").read_bytes())


def learner(name, **fields):
    return Learner("Estimator", "module", name, "", REGRESSION, **fields)


def proposed(learners, count, weights=None, wanted=bool, regression=True, skewed=False, has_text=False):
    proposer, found = Proposer(learners, regression, skewed, has_text, 0), {}
    standings = [Standing(Candidate.of(one, {}), weights[one.name]) for one in learners if one.name in (weights or ())]
    while len(found) < count and (candidate := proposer.next(found, len(found), standings, wanted)):
        found[candidate.key] = candidate
    return list(found.values())


def test_first_settings_take_turns_and_a_finite_space_is_used_up():
    first = learner("first", portfolio=({"a": 1}, {"a": 2}), space={"a": Range(1, 4)})
    found = [(c.name, dict(c.parameters)) for c in proposed([first, learner("second")], 99, {"first": 0, "second": 1})]
    assert found[:3] == [("first", {"a": 1}), ("second", {}), ("first", {"a": 2})]
    assert sorted(parameters["a"] for _, parameters in found[3:]) == [3, 4]


def test_a_strong_learners_later_settings_precede_a_weak_ones_first():
    settings = ({"a": 1}, {"a": 2}, {"a": 3})
    learners = [learner(name, rank=rank, portfolio=settings) for name, rank in (("s", 10), ("w", 25), ("unwanted", 5))]
    found = proposed(learners, 99, wanted=lambda candidate: candidate.name != "unwanted")
    assert [f"{c.name}{c.parameters['a']}" for c in found] == ["s1", "s2", "w1", "s3", "w2", "w3"]


def test_draws_fill_their_space_and_favour_the_ensembles_members():
    space = {"rate": Range(0.001, 10.0, log=True), "kind": ("x", None), "size": Range(1, 10**6)}
    learners = [learner(name, portfolio=({"fixed": 1},), space=space) for name in ("a", "b", "failed")]
    drawn = proposed(learners, 603, {"a": 0.1, "b": 0.9})[3:]
    rates = sorted(candidate.parameters["rate"] for candidate in drawn if "rate" in candidate.parameters)
    assert 0.001 <= rates[0] < 0.002 and 0.05 < rates[len(rates) // 2] < 0.2 and 5 < rates[-1] <= 10
    assert {(c.parameters.get("kind"), c.parameters["fixed"]) for c in drawn} == {("x", 1), (None, 1)}
    names = [candidate.name for candidate in drawn]
    assert names.count("b") > 2 * names.count("a") > names.count("failed") == 0


@pytest.mark.parametrize(
    ("key", "task", "safe"),
    [("classes", "binary", {4: "logistic", 0: "boosting"}), ("regression", "regression", {0: "boosting"})],
)
def test_the_portfolio_comes_first_but_for_safe_choices_and_lies_within_the_declared_spaces(key, task, safe):
    learners = {one.name: one for one in catalog.learners() if task in one.tasks and not one.semi_supervised}
    entries = PORTFOLIO[key]
    found = proposed(list(learners.values()), len(safe) + len(entries), regression=task == "regression", skewed=True)
    assert [found.pop(place) for place in safe] == [Candidate.of(learners[name], {}) for name in safe.values()]
    assert len(entries) >= 20 and [candidate.name for candidate in found] == [name for name, _ in entries]
    for candidate in found:
        for name, values in candidate.learner.space.items():
            value = candidate.settings[name]
            assert values.low <= value <= values.high if isinstance(values, Range) else value in values


def test_only_a_skewed_target_is_transformed():
    learners = [one for one in catalog.learners() if "regression" in one.tasks]
    for skewed, expected in ((False, {None}), (True, {None, "log", "sqrt"})):
        assert {one.transform for one in proposed(learners, 80, {"boosting": 1}, skewed=skewed)} == expected


def test_free_text_brings_its_readers_forward():
    learners = [one for one in catalog.learners() if "binary" in one.tasks and not one.semi_supervised]
    assert proposed(learners, 2, regression=False, has_text=True)[1].learner.reads_text
