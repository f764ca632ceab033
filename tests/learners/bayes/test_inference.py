import tracemalloc
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fivefold as ff
from fivefold.learners.bayes.graph import Graph


def network_of(parents, tables):
    states = [list(range(table.shape[-1])) for table in tables]
    graph = Graph([f"v{index}" for index in range(len(tables))], states, parents, tables)
    graph._check()
    return ff.BayesianNetwork()._keep(graph, named=True)


def random_network(random):
    """Seven variables of one to three states, some impossible; and the joint probability by enumeration."""
    sizes, order = random.choice([1, 2, 2, 3, 3], 7), random.permutation(7).tolist()
    parents = [[other for other in order[: order.index(one)] if random.random() < 0.45] for one in range(7)]
    tables = [random.dirichlet(np.ones(sizes[one]), sizes[parents[one]]) for one in range(7)]
    tables = [np.where(table < 0.1, 0, table) for table in tables]
    tables = [table / table.sum(axis=-1, keepdims=True) for table in tables]
    joint = np.ones(sizes)
    for row, one in product(np.ndindex(*sizes), range(7)):
        joint[row] *= tables[one][tuple(row[member] for member in (*parents[one], one))]
    return network_of(parents, tables), joint


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.filterwarnings("error")
def test_queries_equal_enumeration(seed):
    random = np.random.default_rng(seed)
    network, joint = random_network(random)
    rows = np.indices(joint.shape)
    for _ in range(12):
        asked, seen = (random.permutation(7)[: random.integers(low, 4)].tolist() for low in (1, 0))
        evidence = {f"v{one}": int(random.integers(joint.shape[one])) for one in seen}
        agreeing = joint * np.all([rows[one] == evidence[f"v{one}"] for one in seen], axis=0)
        assert network.probability(evidence) == pytest.approx(agreeing.sum())
        with np.errstate(divide="ignore"):
            row = {name: [evidence.get(name)] for name in network.states_}
            assert_allclose(network.score_samples(row), np.log(agreeing.sum()), atol=1e-12)
        if not agreeing.any():
            with pytest.raises(ff.InputError, match="impossible"):
                network.query([f"v{one}" for one in asked], evidence)
            continue
        expected = np.einsum(agreeing, range(7), asked) / agreeing.sum()
        assert network.query([f"v{one}" for one in asked], evidence) == pytest.approx(dict(np.ndenumerate(expected)))


@pytest.mark.parametrize("seed", range(3))
def test_samples_follow_the_joint(seed):
    network, joint = random_network(np.random.default_rng(seed))
    rows = network.sample(100_000, seed)
    counts = np.bincount(np.ravel_multi_index(rows.to_numpy().T, joint.shape), minlength=joint.size)
    expected = 100_000 * joint.ravel()
    assert not counts[expected == 0].any() and (np.abs(counts - expected) < 5 * np.sqrt(expected) + 3).all()
    assert network.sample(50, 1).equals(network.sample(50, 1)) and not network.sample(50, 1).equals(network.sample(50))
    assert_allclose(network.score_samples(rows[:50]), np.log(joint[tuple(rows[:50].to_numpy().T)]))


def test_asia(shared_data):
    asia = ff.BayesianNetwork.read_bif(shared_data / "special/asia.bif")
    assert [round(asia.query(name)["yes"], 4) for name in ("dysp", "xray", "either")] == [0.4360, 0.1103, 0.0648]
    with pytest.raises(ff.InputError, match="'tub=yes', 'either=no' is impossible"):
        asia.query("smoke", {"tub": "yes", "either": "no"})
    assert asia.query("lung", {"smoke": True, "xray": None}) == pytest.approx({"yes": 0.1, "no": 0.9})


def test_thousands_of_observations_do_not_underflow():
    witness = np.array([[0.9, 0.1], [0.1, 0.9]])
    network = network_of([[]] + [[0]] * 2001, [np.full(2, 0.5)] + [witness] * 2001)
    evidence = {f"v{index}": int(index > 1000) for index in range(1, 2002)}
    assert network.query("v0", evidence) == pytest.approx({0: 0.1, 1: 0.9})


def all_pairs(count):
    """Observing a child of every pair joins all the roots into one factor."""
    pairs = [*map(list, combinations(range(count), 2))]
    network = network_of([[]] * count + pairs, [np.full(2, 0.5)] * count + [np.full((2, 2, 2), 0.5)] * len(pairs))
    return network, {f"v{count + index}": 0 for index in range(len(pairs))}


def test_too_large_a_query_is_refused_and_a_small_one_on_the_same_network_is_not():
    network, evidence = all_pairs(70)
    for arguments in (("v0", evidence), ([f"v{index}" for index in range(70)],)):
        with pytest.raises(ff.InputError, match="too large for memory"):
            network.query(*arguments)
    assert network.query("v0", {"v70": 1}) == pytest.approx({0: 0.5, 1: 0.5})


def test_a_query_keeps_within_its_memory():
    network, evidence = all_pairs(18)
    with pytest.raises(ff.InputError, match="max_megabytes is 4"):
        network.set_params(max_megabytes=4).query("v0", evidence)
    tracemalloc.start()
    try:
        network.set_params(max_megabytes=5).query("v0", evidence)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["V0"], "did you mean 'v0'"),
        (["v0", {"v1": 7}], "'7' is not a state of 'v1'; choose from"),
        (["v0", {"v1": [0, 1]}], "is not a state"),
        (["v0", ["v1"]], "evidence must be"),
        ([["v0", "v0"]], "each named once"),
        ([[]], "one variable or more"),
    ],
)
def test_bad_queries(arguments, message):
    with pytest.raises(ff.InputError, match=message):
        all_pairs(2)[0].query(*arguments)
