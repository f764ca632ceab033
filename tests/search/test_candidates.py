from itertools import islice

from fivefold.base.catalog import REGRESSION, Learner, Range
from fivefold.search.candidates import propose


def learner(name, **fields):
    return Learner("Estimator", "module", name, "", REGRESSION, **fields)


def test_portfolios_take_turns_and_a_finite_space_is_used_up():
    first = learner("first", portfolio=({"a": 1}, {"a": 2}), space={"a": Range(1, 4)})
    candidates = propose([first, learner("second")], lambda: ["second", "first"], 0, bool)
    proposed = [(c.name, dict(c.parameters)) for c in candidates]
    assert proposed[:3] == [("first", {"a": 1}), ("second", {}), ("first", {"a": 2})]
    assert sorted(parameters["a"] for _, parameters in proposed[3:]) == [3, 4]


def test_a_strong_learners_later_settings_precede_a_weak_ones_first():
    settings = ({"a": 1}, {"a": 2}, {"a": 3})
    learners = [learner(name, rank=rank, portfolio=settings) for name, rank in (("s", 10), ("w", 25), ("unwanted", 5))]
    proposed = propose(learners, list, 0, lambda candidate: candidate.name != "unwanted")
    assert [f"{c.name}{c.parameters['a']}" for c in proposed] == ["s1", "s2", "w1", "s3", "w2", "w3"]


def test_draws_fill_their_space_and_favour_the_leader():
    space = {"rate": Range(0.001, 10.0, log=True), "kind": ("x", None)}
    learners = [learner(name, portfolio=({"fixed": 1},), space=space) for name in ("a", "b", "failed")]
    drawn = list(islice(propose(learners, lambda: ["b", "a"], 0, bool), 3, 403))
    rates = sorted(candidate.parameters["rate"] for candidate in drawn)
    assert 0.001 <= rates[0] < 0.002 and 0.05 < rates[200] < 0.2 and 5 < rates[-1] <= 10
    assert {(c.parameters["kind"], c.parameters["fixed"]) for c in drawn} == {("x", 1), (None, 1)}
    names = [candidate.name for candidate in drawn]
    assert names.count("b") > 2 * names.count("a") > names.count("failed") == 0
