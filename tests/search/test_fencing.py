import numpy as np
import pytest
from numpy.testing import assert_allclose

import fivefold as ff

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

X = np.linspace(0, 10, 60)
NEW = {"x": [-999999, -5, 5, 15, 999999]}


def test_a_search_follows_a_line_for_one_range_more_and_no_further(tmp_path):
    model = ff.train({"x": X, "y": 3 * X}, "y", models="linear,tree", trials=2, folds=2)
    ff.save(model, tmp_path / "line.ffm")
    assert_allclose(ff.load(tmp_path / "line.ffm").predict(NEW), [-30, -15, 15, 45, 60])


def test_numbers_beside_free_text_are_fenced_too():
    words = np.random.default_rng(0).choice(["red", "cat", "sat", "on", "the", "old", "mat"], (60, 8))
    notes = [" ".join(row) for row in words]
    model = ff.train({"x": X, "note": notes, "y": 3 * X}, "y", models="ridge,tree", trials=6, folds=2)
    assert np.abs(model.predict(NEW | {"note": notes[:5]})).max() < 65


@pytest.mark.parametrize("options", [{"models": "linear", "trials": 1}, {"grid": {"linear": {}, "tree": {}}}])
def test_one_learner_or_a_grid_extrapolates(options):
    model = ff.train({"x": X, "y": 3 * X}, "y", folds=2, **options)
    assert_allclose(model.predict(NEW), 3 * np.array(NEW["x"]))
