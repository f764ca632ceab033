"""A drawn tree is read back from its boxes and lines, as a person would, and compared with the model."""

import io
import re
from datetime import date, timedelta
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from sklearn import tree as sklearn_tree
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold import plot

pytestmark = pytest.mark.filterwarnings("ignore:no font was found")

random = np.random.default_rng(0)
IRIS, SPECIES = load_iris().data, load_iris().target_names[load_iris().target]
TABLE = pl.DataFrame(
    {
        "age": random.integers(18, 80, 300),
        "town": random.choice(["Ayr", "Bath", "Cork", "Derry"], 300),
        "plan": random.choice(["basic", "gold"], 300),
    }
)
SCORE = np.isin(TABLE["town"], ["Ayr", "Cork"]) * 2 + np.array(TABLE["age"] > 40) + np.array(TABLE["plan"] == "gold")
LABELS = np.array(["low", "mid", "mid", "high", "top"])[SCORE]


def lines_at(ax, point):
    (box,) = (one for one in boxes(ax) if holds(one, *point))
    return [text.get_text() for text in ax.texts if holds(box, *text.get_position())]


def holds(box, x, y):
    return 0 <= x - box.get_x() <= box.get_width() and 0 <= y - box.get_y() <= box.get_height()


def boxes(ax):
    return [patch for patch in ax.patches if isinstance(patch, FancyBboxPatch)]


def follow(figure, row):
    """The lines of the box at which a row ends."""
    ax = figure.axes[0]
    branches = ax.collections[0].get_segments()
    labels = [box.get_bbox() for box in boxes(ax) if not box.get_linewidth()]
    at = branches[0][0]
    while leaving := [branch for branch in branches if np.allclose(branch[0], at)]:
        value = row[lines_at(ax, at)[0]]
        for branch in leaving:
            (label,) = (box for box in labels if box.count_contains(np.linspace(branch[2], branch[3], 50)))
            if meets(value, lines_at(ax, label.get_points().mean(axis=0))):
                at = branch[3]
                break
        else:
            raise AssertionError(f"no branch takes {value}")
    return lines_at(ax, at)


def meets(value, lines):
    if isinstance(value, str):
        return lines == ["any other"] or value in " ".join(lines).split(", ")
    if value != value:
        return "missing" in lines[-1]
    return all((value <= float(line[2:])) == (line[0] == "≤") for line in lines if line[0] in "≤>")


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def assert_boxes_apart(figure):
    ax = figure.axes[0]
    frames = [box.get_window_extent() for box in boxes(ax)]
    assert not any(one.overlaps(other) for one, other in combinations(frames, 2))
    for text in ax.texts:
        assert any(frame.padded(1).count_contains(text.get_window_extent().corners()) == 4 for frame in frames)


@pytest.mark.parametrize("learner", [ff.DecisionTreeClassifier, ff.ID3Classifier, ff.C45Classifier])
def test_following_the_picture_gives_the_prediction(learner, tidy):
    model = learner().fit(TABLE, LABELS)
    figure = plot.tree(model, max_depth=10, max_leaves=60)
    ends = [follow(figure, row)[0] for row in TABLE[:25].iter_rows(named=True)]
    assert ends == model.predict(TABLE[:25]).tolist() and len(set(ends)) == 4
    assert f"{model.get_n_leaves()} leaves, depth {model.get_depth()}" in figure.axes[0].get_title()
    assert "300 rows" in tidy(figure) and legend(figure)[:4] == model.classes_.tolist()


def test_the_boxes_hold_the_trees_figures():
    model = ff.DecisionTreeClassifier(max_depth=2, random_state=0).fit(IRIS[:, 2:], SPECIES)
    figure = plot.tree(model, feature_names=["length", "width"])
    assert follow(figure, {"length": 6, "width": 2}) == ["virginica", "98% of 46 rows"]
    assert [text.get_text() for text in figure.axes[0].texts[1:3]] == ["150 rows", "gini 0.667"]
    assert "entropy 1.58" in [
        text.get_text() for text in plot.tree(ff.C45Classifier().fit(IRIS, SPECIES)).axes[0].texts
    ]


@pytest.mark.parametrize(
    "model",
    [
        ff.RandomForestClassifier(3, random_state=0),
        ff.AdaBoostClassifier(ff.DecisionTreeClassifier(max_depth=2), n_estimators=3, random_state=0),
    ],
)
def test_a_member_of_an_ensemble(model):
    figure = plot.tree(model.fit(TABLE, LABELS), index=-1, max_depth=30, max_leaves=100)
    ends = [follow(figure, row)[0] for row in TABLE[:20].iter_rows(named=True)]
    assert ends == model.estimators_[2].predict(TABLE[:20]).tolist()
    assert "tree 3 of 3" in figure.axes[0].get_title() and "weighted" in " ".join(legend(figure))


def test_boosted_leaves_are_the_steps_of_their_class():
    model = ff.GradientBoostingClassifier(n_estimators=2, max_leaf_nodes=4).fit(TABLE, LABELS)
    before, after = model.staged_decision_function(TABLE[:20])
    figure = plot.tree(model, index=6)
    steps = [float(follow(figure, row)[0]) for row in TABLE[:20].iter_rows(named=True)]
    np.testing.assert_allclose(steps, (after - before)[:, 2], rtol=6e-3)
    assert "a leaf adds to the score of class mid" in legend(figure)


@pytest.mark.parametrize("learner", [ff.GradientBoostingRegressor, ff.GradientBoostingClassifier])
def test_boosted_leaves_of_one_score(learner):
    model = learner(n_estimators=2, max_leaf_nodes=3).fit(TABLE, SCORE // 3)
    before, after = getattr(model, "staged_decision_function", model.staged_predict)(TABLE[:10])
    figure = plot.tree(model, index=1)
    steps = [float(follow(figure, row)[0]) for row in TABLE[:10].iter_rows(named=True)]
    np.testing.assert_allclose(steps, after - before, rtol=6e-3)


def test_close_numbers_keep_the_digits_that_tell_them_apart():
    x = 1.7e9 + np.arange(4) / 100
    figure = plot.tree(ff.DecisionTreeRegressor().fit(x[:, None], 1e9 + np.arange(4)))
    assert [float(follow(figure, {"x0": one})[0]) - 1e9 for one in x] == [0, 1, 2, 3]


def test_dates_and_missing_values():
    days = pl.DataFrame({"day": [date(2024, 1, 1) + timedelta(2 * day) for day in range(4)]})
    texts = plot.tree(ff.DecisionTreeClassifier().fit(days, [0, 0, 1, 1])).axes[0].texts
    assert "≤ 2024-01-04" in [text.get_text() for text in texts]
    model = ff.DecisionTreeClassifier().fit([[1], [2], [3], [4], [9], [np.nan]], list("aaaabb"))
    assert follow(plot.tree(model), {"x0": np.nan})[0] == "b"


def test_a_pipeline_names_its_columns_and_a_lone_leaf_draws(tidy):
    table = pl.DataFrame(IRIS[:, 2:], ["length", "width"])
    figure = plot.tree(make_pipeline(StandardScaler(), ff.DecisionTreeClassifier()).fit(table, SPECIES))
    assert "width" in tidy(figure) and "pipeline" in legend(figure)[-1]
    assert tidy(plot.tree(ff.DecisionTreeRegressor().fit([[0], [0]], [2.5, 2.5])))[1:] == ["2.5", "2 rows"]


@pytest.mark.parametrize("learner", [ff.DecisionTreeClassifier, ff.ID3Classifier])
def test_a_large_tree_with_long_names_is_cut_and_says_so(learner, tidy):
    names = [f"{'W' * 50}{column}{'很长的名字' * 9}" for column in range(6)]
    table = pl.DataFrame({name: [f"{name}{code}" for code in random.integers(40, size=1500)] for name in names})
    model = learner().fit(table, [f"{'M' * 40}{code}" for code in random.integers(200, size=1500)])
    figure = plot.tree(model, max_leaves=10)
    texts = tidy(figure)
    assert_boxes_apart(figure)
    (cut,) = (line for line in legend(figure) if line.startswith("cut short"))
    hidden, total = (int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", cut))
    ends = [box for box in boxes(figure.axes[0]) if box.get_linewidth() and box.get_facecolor()[:3] != (1, 1, 1)]
    assert total == model.get_n_leaves() and total - hidden == sum(box.get_linestyle() == "solid" for box in ends)
    assert len(ends) <= 10 and "190 other classes" in texts


def test_text_shrinks_with_a_users_panel(tidy):
    figure = Figure((9, 5), layout="constrained")
    assert plot.tree(ff.DecisionTreeClassifier().fit(IRIS, SPECIES), ax=figure.add_subplot(121)) is figure
    tidy(figure)
    assert_boxes_apart(figure)


def test_names_stay_text():
    names = [r"$5 \oops $6", "<b>&_x", "_年龄"]
    model = ff.ID3Classifier().fit(pl.DataFrame({names[0]: names * 2}), names[::-1] * 2)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot.tree(model).savefig(file := io.StringIO(), format="svg")
    written = list(ElementTree.fromstring(file.getvalue()).itertext())
    assert [written.count(name) for name in names] == [4, 3, 3]


def test_a_missing_font_gives_one_warning(monkeypatch):
    monkeypatch.setattr("fivefold.report.fonts._CJK_FAMILIES", ())
    with pytest.warns(ff.FivefoldWarning) as caught:
        plot.tree(ff.DecisionTreeClassifier().fit([[0], [1]], ["是", "否"]), feature_names=["龄"])._repr_png_()
    assert len(caught) == 1 and caught[0].filename == __file__


def test_bad_input():
    fitted = ff.DecisionTreeClassifier().fit(IRIS, SPECIES)
    for model, options, message in [
        (ff.DecisionTreeClassifier(), {}, "is not fitted"),
        (ff.DecisionTreeClassifier, {}, "not the class DecisionTreeClassifier itself"),
        (ff.GaussianNB().fit(IRIS, SPECIES), {}, "must be a fivefold tree.*not GaussianNB"),
        (sklearn_tree.DecisionTreeClassifier(), {}, "not scikit-learn's"),
        (ff.AdaBoostClassifier(ff.GaussianNB(), n_estimators=2).fit(IRIS, SPECIES), {}, "in AdaBoostClassifier must"),
        (fitted, {"index": 1}, "index must be"),
        (fitted, {"max_leaves": 1}, "max_leaves must be"),
        (fitted, {"feature_names": "abcd"}, "list of 4 names"),
        (fitted, {"ax": Figure()}, "ax must be"),
    ]:
        with pytest.raises(ff.InputError, match=message):
            plot.tree(model, **options)
