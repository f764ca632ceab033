import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fivefold as ff
from fivefold.core import deadline


def garden(n_rows=3000):
    """Rain and the hose wet the grass, which is then slippery. The die has nothing to do with it."""
    random = np.random.default_rng(2)
    rain, hose = random.random((2, n_rows)) < 0.4
    wet = (rain | hose) ^ (random.random(n_rows) < 0.1)
    slippery = np.where(wet ^ (random.random(n_rows) < 0.2), "是", "否")
    return pd.DataFrame(
        {"滑": slippery, "wet": wet, "die": random.integers(6, size=n_rows), "rain": rain, "hose": hose}
    )


def bic(network, table):
    parameters = sum(chances.size - chances[..., 0].size for chances in network.tables_.values())
    return network.score_samples(table).sum() - np.log(len(table)) / 2 * parameters


@pytest.mark.parametrize("seed", range(3))
def test_alarm_is_recovered(shared_data, seed):
    alarm = ff.BayesianNetwork.read_bif(shared_data / "special/alarm.bif")
    rows = alarm.sample(20_000, seed)
    learnt = ff.BayesianNetwork().fit(rows[np.random.default_rng(seed).permutation(rows.columns).tolist()])
    found, true = (set(map(frozenset, network.edges_)) for network in (learnt, alarm))
    assert len(true) == 46 and len(found & true) >= 0.8 * 46 and len(found - true) <= 10


def test_a_collider_is_found_with_its_directions():
    network = ff.BayesianNetwork().fit(garden())
    assert network.parents_ == {"滑": ["wet"], "wet": ["rain", "hose"], "die": [], "rain": [], "hose": []}
    assert str(network).splitlines()[-2:] == ["P(wet | rain, hose)", "P(滑 | wet)"]
    assert max(map(len, ff.BayesianNetwork(max_parents=1).fit(garden()).parents_.values())) == 1


@pytest.mark.parametrize("n_rows", [40, 300])
def test_no_single_step_improves_the_bic(n_rows):
    table = garden(n_rows)
    network = ff.BayesianNetwork(alpha=0, max_sweeps=0).fit(table)
    best, edges = bic(network, table), set(network.edges_)
    for edge in permutations(table.columns, 2):
        try:
            other = ff.BayesianNetwork(sorted((edges - {edge[::-1]}) ^ {edge}), alpha=0).fit(table)
        except ff.InputError as error:
            assert "cycle" in str(error)
        else:
            assert bic(other, table) <= best + 1e-6


def test_tables_are_smoothed_counts_of_the_rows_that_have_the_cells():
    table = {"a": ["x", "x", "x", "y", None], "b": [1, 1, 2, None, 2]}
    network = ff.BayesianNetwork([("a", "b")]).fit(table)
    assert network.states_ == {"a": ["x", "y"], "b": [1, 2]}
    assert_allclose(network.tables_["a"], [4 / 6, 2 / 6])
    assert_allclose(network.tables_["b"], [[3 / 5, 2 / 5], [1 / 2, 1 / 2]])
    assert_allclose(network.set_params(alpha=0).fit(table).tables_["b"], [[2 / 3, 1 / 3], [1 / 2, 1 / 2]])


def test_edges_are_found_despite_missing_cells():
    table = garden()
    network = ff.BayesianNetwork().fit(table.mask(np.random.default_rng(1).random(table.shape) < 0.02))
    assert set(map(frozenset, network.edges_)) == {frozenset(["wet", other]) for other in ("rain", "hose", "滑")}


def test_weights_libraries_and_threads_change_nothing():
    table = garden()
    counted = table.value_counts().reset_index()
    expected = ff.BayesianNetwork(n_jobs=1).fit(table)
    for network in (
        ff.BayesianNetwork().fit(counted[table.columns], sample_weight=counted["count"]),
        ff.BayesianNetwork(n_jobs=2).fit(pl.DataFrame(table.to_dict("list"))),
    ):
        assert network.edges_ == expected.edges_
        assert_allclose(network.score_samples(table[table.columns[::-1]]), expected.score_samples(table), rtol=1e-12)


def test_a_bare_matrix_goes_by_position():
    network = ff.BayesianNetwork([(0, 1)], alpha=0).fit(np.array([[0, 5], [1, 7], [1, 7]]))
    assert network.query(0, {"x1": 7}) == {0: 0, 1: 1}


def test_states_keep_their_type_in_samples_and_files(tmp_path):
    network = ff.BayesianNetwork().fit(garden())
    assert network.sample(3).dtypes == [pl.String, pl.Boolean, pl.Int64, pl.Boolean, pl.Boolean]
    ff.save(network, tmp_path / "m.ffm")
    for copy in (ff.load(tmp_path / "m.ffm"), pickle.loads(pickle.dumps(network)), clone(network).fit(garden())):
        assert copy.query("rain", {"滑": "是"}) == network.query("rain", {"滑": "是"})
        assert copy.sample(20, 0).equals(network.sample(20, 0))


@pytest.mark.parametrize(
    "damage",
    [
        lambda graph: graph.parents[0].__setitem__(0, 9),
        lambda graph: graph.parents[0].append(3),
        lambda graph: graph.parents[1].__setitem__(0, 0),
        lambda graph: graph.tables[2].fill(np.nan),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    network = ff.BayesianNetwork().fit(garden())
    damage(network._predictor)
    ff.save(network, tmp_path / "m.ffm")
    with pytest.raises(ff.InputError, match="damaged"):
        ff.load(tmp_path / "m.ffm")


def test_grid_search_prefers_edges():
    assert GridSearchCV(ff.BayesianNetwork(), {"max_parents": [0, 2]}, cv=2).fit(garden()).best_index_ == 1


def test_an_expired_deadline_or_one_row_leaves_a_usable_network():
    with deadline.within(0):
        late = ff.BayesianNetwork().fit(garden())
    for network in (late, ff.BayesianNetwork().fit(garden(1))):
        assert network.edges_ == [] and sum(network.query("wet").values()) == pytest.approx(1)


WIDE = {f"c{column}": ["a", "b"] for column in range(40)}


@pytest.mark.parametrize(
    ("edges", "table", "message"),
    [
        ([("c0", "c1"), ("c1", "c2"), ("c2", "c0")], WIDE, "cycle, 'c0' -> 'c1' -> 'c2' -> 'c0'"),
        ([("c0", "c0")], WIDE, "cycle, 'c0' -> 'c0'"),
        ([("c0", "rain")], WIDE, "no variable 'rain'"),
        (("c0", "c1"), WIDE, "pairs"),
        ([(name, "c0") for name in list(WIDE)[1:]], WIDE, "'c0', with 39 parents"),
        (None, {"height": np.linspace(1, 2, 50)}, "'height' has 50 different values"),
        (None, {"a": [1, 2], "b": [None, None]}, "'b' is empty"),
    ],
)
def test_bad_input(edges, table, message):
    with pytest.raises(ff.InputError, match=message):
        ff.BayesianNetwork(edges).fit(table)
