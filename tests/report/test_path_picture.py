"""The curves of a regularisation path, against formulas and separate fits."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold import plot

pytestmark = pytest.mark.filterwarnings("ignore:no font was found")

random = np.random.default_rng(0)
X = random.normal(size=(120, 4)) + 3
Y = X @ [3, -2, 1, 0] + random.normal(size=120)
LABELS, CLASSES = np.where(np.median(Y) < Y, "yes", "no"), np.digitize(Y, np.quantile(Y, [0.3, 0.7]))
WEIGHTS = random.integers(1, 4, 120) * 1.0


def curves(figure):
    """The values of the parameter, and the coefficients at each."""
    lines = {line.get_label().split(":")[0]: line for line in figure.axes[0].lines}
    return lines["x0"].get_xdata(), np.column_stack([lines[f"x{column}"].get_ydata() for column in range(4)])


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_on_orthonormal_columns_the_lasso_thresholds_and_ridge_shrinks():
    basis = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(120)
    slopes = np.array([4, -3, 2, 0.5])
    alphas, found = curves(figure := plot.regularization_path(ff.Lasso(tol=1e-10), basis, basis @ slopes))
    np.testing.assert_allclose(found, np.sign(slopes) * np.maximum(np.abs(slopes) - alphas[:, None], 0), atol=1e-6)
    assert legend(figure)[-1] == "the estimator's alpha=1: 3 of 4 columns kept"
    assert legend(figure)[1].startswith("x1: -2.00 at alpha=1, enters near 2.")
    alphas, found = curves(plot.regularization_path(ff.Ridge(), basis, basis @ slopes))
    np.testing.assert_allclose(found, slopes * 120 / (120 + alphas[:, None]), rtol=1e-8)


@pytest.mark.parametrize(
    ("model", "drops"),
    [
        (ff.Lasso(tol=1e-10, fit_intercept=False), True),
        (ff.ElasticNet(tol=1e-10), True),
        (ff.ElasticNet(l1_ratio=0, tol=1e-10), False),
        (ff.Ridge(), False),
        (ff.LogisticRegression(tol=1e-8), False),
        (ff.LogisticRegression(l1_ratio=1, class_weight={"yes": 3}, tol=1e-8), True),
    ],
)
def test_the_path_runs_from_nothing_through_the_separate_fits(model, drops):
    y, parameter = (LABELS, "C") if hasattr(model, "C") else (Y, "alpha")
    values, found = curves(plot.regularization_path(model, X, y, sample_weight=WEIGHTS))
    for at in (5, 30, -1):
        alone = clone(model).set_params(**{parameter: values[at]}).fit(X, y, WEIGHTS)
        np.testing.assert_allclose(found[at], alone.coef_.ravel(), atol=1e-3)
    assert not found[0].any() and found[1].any() if drops else np.abs(found[0]).max() < 0.02 * np.abs(found[-1]).max()
    assert not hasattr(model, "n_features_in_")


def test_classes():
    model, grid = ff.LogisticRegression(tol=1e-8), [0.1, 1]
    fitted = clone(model).fit(X, CLASSES).coef_

    def last(y, **options):
        return curves(plot.regularization_path(model, X, y, grid=grid, **options))[1][-1]

    np.testing.assert_allclose(last(CLASSES), np.linalg.norm(fitted, axis=0), atol=1e-4)
    np.testing.assert_allclose(last(CLASSES, pos_label=2), fitted[2], atol=1e-4)
    np.testing.assert_allclose(last(LABELS, pos_label="no"), -last(LABELS))


def test_sparse_input_and_pipelines():
    dense = curves(plot.regularization_path(ff.Lasso(tol=1e-10), X, Y))[1]
    figure = plot.regularization_path(ff.Lasso(tol=1e-10), sparse.csr_array(X), Y)
    np.testing.assert_allclose(curves(figure)[1], dense, atol=1e-5)
    table = pl.DataFrame(X * [1, 1e4, 1, 1], [r"$a\b$", "_b", "c", "d"])
    raw = plot.regularization_path(ff.Ridge(), table, Y, feature_names=["x0", "x1", "x2", "x3"], grid=[9, 1])
    assert "standardise" in legend(raw)[-1] and raw.axes[0].get_ylabel().endswith("standard deviation")
    np.testing.assert_allclose(curves(raw)[1][-1], ff.Ridge().fit(table, Y).coef_ * table.to_numpy().std(axis=0))
    scaled = plot.regularization_path(make_pipeline(StandardScaler(), ff.Ridge()), table, Y)
    assert [line.split(":")[0] for line in legend(scaled)] == [*table.columns, "the estimator's alpha=1"]
    scaled._repr_png_()


@pytest.mark.filterwarnings("error")
def test_fits_that_stop_early_are_counted_on_the_chart():
    figure = plot.regularization_path(ff.LogisticRegression(max_iter=1), X, LABELS, grid=[10, 100])
    assert legend(figure)[-2:] == [
        "the estimator's C=1 is outside this range",
        "2 of 2 fits did not converge; raise max_iter",
    ]


def test_hundreds_of_long_names_are_summarised(tidy):
    wide = random.normal(size=(60, 300))
    names = [f"{column}{'很长' * 30}" for column in range(300)]
    figure = plot.regularization_path(ff.Lasso(), wide, wide[:, 7] * 9 + wide[:, :30].sum(axis=1), feature_names=names)
    assert "Columns kept" in tidy(figure) and legend(figure)[0].startswith("7很长")
    counts = [int(line.split()[0]) for line in legend(figure) if "more columns" in line or "at zero" in line]
    assert sum(counts) == 290 and len(legend(figure)) == 13


def test_bad_input():
    for model, data, options, message in [
        (ff.SVC(), (X, LABELS), {}, "must be a fivefold Lasso.*not SVC"),
        (ff.Lasso(), (X, X), {}, "one target"),
        (ff.Lasso(), (X, Y * 0), {}, "only one value"),
        (ff.Ridge(), (X * 0, Y), {}, "no column of X varies"),
        (ff.Lasso(), (X * 0 + 0.1, Y), {}, "no column of X varies"),
        (ff.Ridge(), (X * 1e200, Y), {}, "too large"),
        (ff.Lasso(), (X * np.nan, Y), {}, "NaN"),
        (ff.Lasso(), (X, Y), {"grid": [0, 1]}, "grid must be"),
        (ff.Lasso(), (X, Y), {"pos_label": 1}, "means nothing to Lasso"),
        (ff.LogisticRegression(), (X, LABELS), {"pos_label": "Yes"}, "not one of the labels"),
        (ff.LogisticRegression(None), (X, LABELS), {}, "penalty=None"),
    ]:
        with pytest.raises(ff.InputError, match=message):
            plot.regularization_path(model, *data, **options)
