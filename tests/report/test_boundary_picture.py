"""The regions, margins and rings of a decision boundary, against the classifier itself."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fivefold as ff
from fivefold import plot

pytestmark = pytest.mark.filterwarnings("error", "ignore:no font was found")

random = np.random.default_rng(0)
X, Y = make_moons(100, noise=0.2, random_state=0)
BLOBS, CLASSES = make_blobs(90, centers=[(0, 0), (5, 1), (2, 5)], random_state=0)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def regions_at(figure, points):
    """The place in the legend of the class whose tint lies under each point; -1 on a boundary line."""
    (image,), handles = figure.axes[0].images, figure.legends[0].legend_handles
    pixels, (left, right, bottom, top) = np.asarray(image.get_array()), image.get_extent()
    column, row = ((points - (left, bottom)) / (right - left, top - bottom) * (len(pixels) - 1)).round().astype(int).T
    inks, found = 1 - np.array([to_rgb(handle.get_color()) for handle in handles]), 1 - pixels[row, column]
    likeness = found @ (inks / np.linalg.norm(inks, axis=1, keepdims=True)).T
    return np.where(np.ptp(found, axis=1) > 0, likeness.argmax(axis=1), -1)


def assert_regions(figure, points, codes):
    found = regions_at(figure, points)
    assert np.mean(found >= 0) > 0.9 and np.mean((found == codes)[found >= 0]) > 0.995 and len(set(codes)) > 1


def anywhere(figure):
    return random.uniform(*np.reshape(figure.axes[0].images[0].get_extent(), (2, 2)).T, (2000, 2))


def rings(figure):
    found = [line.get_xydata() for line in figure.axes[0].lines if line.get_markerfacecolor() == "none"]
    return {tuple(point) for points in found for point in points}


def edges(figure):
    return [np.concatenate(contour.allsegs[0]) for contour in figure.axes[0].collections]


@pytest.mark.parametrize("model", [ff.DecisionTreeClassifier(), ff.KNeighborsClassifier(), ff.SVC(), svm.SVC()])
def test_the_regions_are_the_predictions(model):
    figure = plot.decision_boundary(model.fit(BLOBS, CLASSES), BLOBS, CLASSES)
    assert_regions(figure, points := anywhere(figure), model.predict(points))
    assert f"accuracy {model.score(BLOBS, CLASSES):.3f}" in figure.axes[0].get_title()
    marked = [line.get_xydata() for line in figure.axes[0].lines if line.get_markeredgecolor() == "white"]
    assert {frozenset(points[:, 0]) for points in marked[1:]} == {frozenset(BLOBS[c == CLASSES, 0]) for c in range(3)}


@pytest.mark.parametrize("model", [ff.SVC(C=10), ff.SVC(kernel="linear"), svm.SVC()])
def test_the_margin_is_where_the_score_is_one(model):
    figure = plot.decision_boundary(model.fit(X, Y), X[:50])
    for edge, score in zip(edges(figure), (-1, 1), strict=True):
        np.testing.assert_allclose(model.decision_function(edge), score, atol=0.01)
    assert rings(figure) == set(map(tuple, model.support_vectors_))


def test_a_linear_machine_has_the_support_vectors_and_margin_of_the_linear_kernel():
    kernel, plane = ff.SVC(kernel="linear", tol=1e-6).fit(X, Y), ff.LinearSVC(loss="hinge").fit(X, Y)
    figure = plot.decision_boundary(plane, X, Y)
    assert rings(figure) == set(map(tuple, kernel.support_vectors_))
    assert f"margin {2 * kernel.margin_:.3g} wide" in figure.axes[0].get_title()
    assert "give y to see the support vectors" in legend(plot.decision_boundary(plane, X))


def test_margins_of_three_classes():
    pairs = ff.SVC(kernel="linear", decision_function_shape="ovo").fit(BLOBS, CLASSES)
    last = edges(plot.decision_boundary(pairs, BLOBS))[2]
    np.testing.assert_allclose(pairs.decision_function(last)[:, 1:].max(axis=1), -1, atol=0.05)
    planes = ff.LinearSVC().fit(BLOBS, CLASSES)
    found = [
        planes.decision_function(edge)[:, at % 3]
        for at, edge in enumerate(edges(plot.decision_boundary(planes, BLOBS)))
    ]
    np.testing.assert_allclose([scores.mean() for scores in found], [1, 1, 1, -1, -1, -1])


def test_a_pipelines_support_vectors_are_in_the_tables_units():
    table = pd.DataFrame(X * [1000, 1], columns=["a", "b"], index=np.arange(100)[::-1])
    model = make_pipeline(StandardScaler(), ff.SVC()).fit(table, Y)
    assert rings(plot.decision_boundary(model, table, Y)) == set(map(tuple, table.to_numpy()[model[-1].support_]))
    figure = plot.decision_boundary(model, table[::-1])
    assert not rings(figure) and "give the training rows as X to see the support vectors" in legend(figure)


def test_of_many_columns_the_two_that_matter_are_sliced():
    wide = random.normal(size=(400, 12))
    y = (wide[:, 3] > 0) ^ (wide[:, 9] > 0)  # neither tells anything alone
    wide[:, [3, 9]] *= 5
    model = ff.KNeighborsClassifier().fit(wide, y)
    figure = plot.decision_boundary(model, wide, y)
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("x3", "x9")
    assert "10 other columns held at the median or commonest value" in legend(figure)
    figure = plot.decision_boundary(model, wide, y, columns=["x9", 3])
    rows, points = np.tile(np.sort(wide, axis=0)[199], (2400, 1)), anywhere(figure)
    rows[:, [9, 3]] = np.vstack([points, wide[:, [9, 3]]])
    assert_regions(figure, points, model.predict(rows[:2000]))
    assert f"agree on {np.mean(model.predict(rows[2000:]) == model.predict(wide)):.0%} of" in figure.axes[0].get_title()


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, dict])
def test_categories_missing_values_and_unused_columns(kind, tidy):
    towns, ages = random.choice(["$a$", "<b>", "北京"], 200).tolist(), random.uniform(0, 100, 200)
    y = (np.array(towns) == "<b>") & (ages > 50)
    ages[:3] = np.nan
    data = {"town": towns, "age": ages.tolist()}
    model = ff.DecisionTreeClassifier().fit(kind(data), y)
    figure = plot.decision_boundary(model, kind({"y": y.tolist(), **data}), y)
    assert regions_at(figure, np.array([(0, 80), (1, 80), (1, 20), (2, 80)])).tolist() == [0, 1, 0, 0]
    assert {"$a$", "<b>", "北京"} <= set(tidy(figure)) and legend(figure)[-1].startswith("3 rows not drawn")


def test_estimators_that_refuse_values_between_the_rows():
    counts = random.integers(4, size=(100, 2))
    y = counts[:, 0] > counts[:, 1]
    encoded = make_pipeline(make_column_transformer((OneHotEncoder(), [0, 1])), ff.LogisticRegression())
    for model in (ff.CategoricalNB(), ff.MultinomialNB(), encoded):
        figure = plot.decision_boundary(model.fit(counts, y), counts, y)
        assert (regions_at(figure, counts) == model.predict(counts)).all()


def test_sparse_rows_lists_and_far_off_or_constant_columns():
    model = ff.DecisionTreeClassifier(max_depth=2).fit(far := X * [1, 0] + 1e9, Y)
    for rows in (far.tolist(), sparse.csr_array(far)):
        figure = plot.decision_boundary(model, rows, Y)
        assert_regions(figure, far, model.predict(far))


def test_a_trained_model():
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "moon": Y})
    model = ff.train(table, target="moon", trials=1, models=["logistic"])
    figure = plot.decision_boundary(model, table, table["moon"])
    assert_regions(figure, points := anywhere(figure), model.predict(points))
    with pytest.raises(ff.InputError, match="not a binary model from train"):
        plot.tree(model)


def test_many_rows_classes_and_long_names_are_summarised(tidy):
    codes, x = random.integers(30, size=3000), random.uniform(0, 8, 3000)
    table = pl.DataFrame({"W" * 90: [f"{'M' * 50}{code}" for code in codes], "长" * 90: x})
    y = [f"{'类' * 30}{code}" for code in codes * 8 + x.astype(int)]
    texts = tidy(plot.decision_boundary(ff.DecisionTreeClassifier().fit(table, y), table, y))
    assert "230 other classes" in texts and any("the 12 commonest of 30 categories" in text for text in texts)
    rare = np.arange(30_000) < 3
    figure = plot.decision_boundary(ff.GaussianNB().fit(rows := random.normal(size=(30_000, 2)), rare), rows, rare)
    sizes = [len(line.get_xdata()) for line in figure.axes[0].lines if line.get_markeredgecolor() == "white"]
    assert sizes == [0, 1997, 3] and legend(figure)[-1] == "a sample of 2,000 of 30,000 rows is drawn"


def test_panels(tidy):
    models = {"W" * 60: ff.SVC(kernel="linear").fit(X, Y), "$b$": ff.GaussianNB().fit(X, Y)}
    figure = plot.decision_boundary(models, X, Y)
    assert tidy(figure).count("support vector") == 1 and figure.axes[1].get_title().startswith("$b$\naccuracy")
    own = Figure((6, 6), layout="constrained")
    assert "mine" in tidy(plot.decision_boundary(models["$b$"], X, name="mine", ax=own.add_subplot()))


def test_bad_input():
    fitted = ff.GaussianNB().fit(X, Y)
    for arguments, options, message in [
        ((ff.GaussianNB(), X), {}, "estimator is not fitted"),
        (({"r": ff.Ridge().fit(X, Y)}, X), {}, r"estimator\['r'\] must be a fitted classifier, not Ridge"),
        ((ff.SVC(kernel="precomputed").fit(X @ X.T, Y), X), {}, "precomputed"),
        ((fitted, X[:, :1]), {}, "cannot predict X: X has 1 features"),
        ((fitted, "moons.csv"), {}, "expected a table"),
        ((ff.GaussianNB().fit(X[:, :1], Y), X[:, :1]), {}, "needs two columns"),
        ((fitted, X, Y[1:]), {}, "100 rows but y has 99"),
        ((fitted, X, Y + 1), {}, "y holds 2, not among the classes"),
        ((fitted, X), {"columns": "x0"}, "list of two"),
        ((fitted, X), {"columns": [0, 0]}, "two different"),
        ((fitted, X), {"columns": [0, 2]}, "columns names '2', which is not there"),
        (({"a": fitted, "b": ff.GaussianNB().fit(X, Y + 1)}, X), {}, "other classes"),
        ((dict.fromkeys(range(13), fitted), X), {}, "room for 12"),
    ]:
        with pytest.raises(ff.InputError, match=message):
            plot.decision_boundary(*arguments, **options)
