import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

from fivefold.base.columns import Table
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns
from fivefold.data.features.quantiles import Quantiles
from fivefold.data.features.supervised import Supervision


def test_bins_hold_equal_shares_and_keep_rare_ends_apart():
    order = np.arange(70.0)
    X = np.column_stack([order**3, order > 67, order > 1, np.full(70, np.nan), order % 3])
    step = Quantiles.learn(X, np.array([False, False, False, False, True]))
    codes = step.apply(X)
    assert np.bincount(codes[:, 0].astype(int)).tolist() == [0, 18, 17, 17, 18]
    assert_array_equal(codes[:, 1:], np.nan_to_num(X[:, 1:] + 1))
    assert_array_equal(step.apply(np.array([[1e9, -5, np.nan, 3, 7]])), [[4, 1, 0, 1, 8]])


def encoded(form):
    """Three of the rows, which are in order of age, and the features' names."""
    rows = np.arange(120)
    table = Table.of(
        {
            "age": np.where(rows == 1, np.nan, rows),
            "colour": [["blue", None, "red"][row % 3] for row in rows],
            "shop": [f"S{row % 40}" for row in rows],
            "when": np.datetime64("2020-01-01") + 9 * rows,
            "note": [f"{'很好' if row % 2 else '很差'} said visitor {row}" for row in rows],
        }
    )
    roles = dict(zip(table.names, ["number", "category", "category", "date", "text"], strict=True))
    columns = InputColumns.learn(table.columns, roles)
    halves = [(rows[:60], rows[60:]), (rows[60:], rows[:60])]
    supervision = Supervision.of(rows % 2, True, np.ones(120), lambda: halves)
    encoding, training = Encoding.learn(columns.read(table), columns.schema.kinds, form, supervision)
    encoding._check()
    matrix, names = encoding.apply(columns.read(table)), encoding.names(columns, {name: name for name in roles})
    assert training.shape == matrix.shape == (120, encoding.n_outputs) and len(names) == encoding.n_outputs
    return encoding, dict(zip(names, sparse.csr_array(matrix)[[0, 1, 119]].toarray().T.tolist(), strict=True))


def test_the_codes_form_holds_only_small_whole_numbers():
    encoding, features = encoded("codes")
    assert encoding.category_flags.all() and np.isin([*features.values()], range(5)).all()
    assert (features["age"], features["colour"]) == ([1, 0, 4], [1, 0, 2])
    assert features["note: score"][0] < features["note: score"][1]
    assert "shop" not in features and features["shop: target mean"][0] < features["shop: target mean"][1]


def test_the_counts_form_is_one_hot_with_ngrams_and_never_negative():
    encoding, features = encoded("counts")
    assert not encoding.category_flags.any() and np.min([*features.values()]) == 0
    for names in (["age=bin 1", "age: missing", "age=bin 4"], ["colour=blue", "colour: missing", "colour=red"]):
        assert_array_equal([features[name] for name in names], np.eye(3))
    assert any(any(values) for name, values in features.items() if name.startswith("note: n-gram"))
