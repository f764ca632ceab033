"""What holds for every figure: weights, types of labels and containers, bad input, and saying what is undefined."""

import datetime
import inspect
import math
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV

import fivefold as ff
from fivefold import metrics

# The fields of `rows` that each figure takes, and its options.
ARGUMENTS = {
    name: (fields.split(), options)
    for fields, options, names in [
        ("value predicted", {}, "mean_squared_error root_mean_squared_error mean_absolute_error r2_score huber_loss"),
        ("value predicted", {}, "epsilon_insensitive_loss mean_pinball_loss"),
        ("y f", {}, "logistic_loss exponential_loss hinge_loss squared_hinge_loss break_even_point"),
        ("y f", {}, "roc_auc_score average_precision_score"),
        ("y f", {"drop_intermediate": False}, "roc_curve precision_recall_curve"),
        ("y p", {}, "calibration_curve best_threshold"),
        ("y y", {}, "mean_cost"),
        ("classes logits", {}, "cross_entropy"),
        ("classes proba", {}, "log_loss brier_score_loss"),
        ("classes guess", {}, "accuracy_score error_rate balanced_accuracy_score matthews_corrcoef confusion_matrix"),
        ("classes guess", {"average": "macro"}, "precision_score recall_score f1_score"),
        ("classes guess", {"average": "weighted"}, "true_positive_rate false_positive_rate"),
        ("classes guess", {"average": "macro", "beta": 0.5}, "fbeta_score"),
        ("classes guess", {}, "joint_entropy conditional_entropy information_gain gain_ratio"),
        ("classes guess", {}, "hamming_loss"),
        ("classes", {}, "entropy gini"),
    ]
    for name in names.split()
}
every_figure = pytest.mark.parametrize("name", ARGUMENTS)


def call(name, rows):
    fields, options = ARGUMENTS[name]
    return partial(getattr(metrics, name), **options), [getattr(rows, field) for field in fields]


def flat(result):
    return np.concatenate([np.ravel(part) for part in (result if isinstance(result, tuple) else [result])])


def test_every_figure_is_listed_here():
    ours = {name for name in metrics.__all__ if getattr(metrics, name).__module__.startswith("fivefold.metrics")}
    of_clusters = {"adjusted_rand_score", "normalized_mutual_info_score", "silhouette_score", "silhouette_samples"}
    of_rankings = {"ndcg_score", "mean_average_precision", "mean_reciprocal_rank"}
    of_sentences = {"token_accuracy", "span_f1_score", "attachment_score"}
    of_edits = {"edit_distance", "edit_error_rate", "sequence_error_rate"}
    assert ours - set(ARGUMENTS) - of_clusters - of_rankings - of_sentences - of_edits == {
        "softmax",
        "confidence_interval",
        "paired_comparison",
        "UndefinedMetricWarning",
    }
    assert dir(ff.metrics) == metrics.__all__


@every_figure
def test_a_whole_weight_repeats_its_row_and_order_does_not_matter(rows, name):
    function, arguments = call(name, rows)
    counts = np.ceil(rows.w).astype(int)
    repeated = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    expected = flat(function(*(argument[repeated] for argument in arguments)))
    assert_allclose(flat(function(*arguments, sample_weight=counts)), expected, rtol=1e-11)
    for unit in (1e-250, 1e250) if name != "confusion_matrix" else ():
        assert_allclose(flat(function(*arguments, sample_weight=counts * unit)), expected, rtol=1e-11)


@every_figure
def test_labels_of_any_type_in_any_container(rows, name):
    function, arguments = call(name, rows)
    expected, days = flat(function(*arguments)), [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)]
    for labels in (["a", "b", "丁", "丙"], [-7, 10**12, 10**13, 10**14], [0.5, 1.5, 2.5, 3.5], days):
        for container in (list, np.array, pl.Series, partial(pd.Series, dtype="category"), pd.DataFrame):
            given = [
                container([labels[code] for code in argument]) if argument.dtype.kind == "i" else argument.tolist()
                for argument in arguments
            ]
            assert_allclose(flat(function(*given)), expected, rtol=1e-12)


@every_figure
def test_bad_input_names_its_argument_and_good_input_is_unchanged(rows, name):
    function, arguments = call(name, rows)
    names = list(inspect.signature(function).parameters)
    for argument in arguments:
        argument.setflags(write=False)
    function(*arguments, **rows.options)
    for place, argument in enumerate(arguments):
        with_nan = np.array(argument, float)
        with_nan[5] = np.nan
        for bad, complaint in [(with_nan, "index 5"), (None, "NoneType"), ([], ""), (argument[1:], "rows")][
            : 3 + place
        ]:
            with pytest.raises(ff.InputError, match=f"^{names[place]} .*{complaint}"):
                function(*arguments[:place], bad, *arguments[place + 1 :])
    for weights in (rows.w[1:], -rows.w, rows.w * 0, rows.w * np.nan, ["x"] * len(rows.w)):
        with pytest.raises(ff.InputError, match=r"^sample_weight"):
            function(*arguments, sample_weight=weights)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("precision_score", (["a", "b"], ["a", "b"]), {"pos_label": "c"}, "pos_label 'c' is not one of"),
        ("roc_curve", ([0, 1], [1, 2]), {"pos_label": "1"}, "pos_label '1' is not one of"),
        ("precision_score", ([0, 1, 2], [0, 1, 2]), {}, "average='binary' is for two"),
        ("precision_score", ([0, 1], [0, 1]), {"average": "mean"}, "average must be one of"),
        ("f1_score", ([0, 1], [0, 1]), {"average": "macro", "labels": ["a"]}, "labels names 'a'"),
        ("accuracy_score", (["no", "yes"], [0, 1]), {}, "y_pred holds 0, 1, but the labels of y_true"),
        ("accuracy_score", (["no", "yes"], ["No", "Yes"]), {}, "y_pred holds 'No', 'Yes'"),
        ("accuracy_score", ([0, 1], ["0", "1"]), {}, "y_pred holds '0', '1'"),
        ("accuracy_score", ([-1, 1], [0, 1]), {}, "y_pred holds 0, 1"),
        ("accuracy_score", (["a", None], ["a", "a"]), {}, "y_true has a missing value at index 1"),
        ("accuracy_score", (["a", math.nan], ["a", "a"]), {}, "y_true has a missing value at index 1"),
        ("log_loss", (["a", "c"], [[0.5, 0.5]] * 2), {"labels": ["a", "b"]}, "y_true holds 'c', not among labels"),
        ("log_loss", ([0, 1], [[0.2, 0.3, 0.5]] * 2), {}, "y_proba is for 3 classes, but y_true holds 2"),
        ("log_loss", ([0, 1], [-2, 3]), {}, "y_proba must hold probabilities.*cross_entropy"),
        ("log_loss", ([0, 1], [[0.9, 0.9]] * 2), {}, "each row of y_proba must sum to 1"),
        ("roc_auc_score", ([0, 1, 2], [1, 2, 3]), {}, "y_true must hold two classes"),
        ("roc_auc_score", ([0, 1], ["1", "2"]), {}, "y_score must hold numbers"),
        ("mean_squared_error", ([0, 1], [0, math.inf]), {}, "y_pred holds infinity at index 1"),
        ("huber_loss", ([0], [0]), {"delta": 0}, "delta must be a number above 0"),
        ("mean_pinball_loss", ([0], [0]), {"alpha": 90}, "alpha must be a number from 0 to 1"),
        ("softmax", ([0, math.nan],), {}, "scores holds NaN"),
    ],
)
def test_mistakes_are_named(name, arguments, options, message):
    with pytest.raises(ff.InputError, match=message):
        getattr(metrics, name)(*arguments, **options)


@pytest.mark.parametrize(
    ("name", "arguments", "weights", "reason"),
    [
        ("roc_auc_score", ([1, 1], [1, 2]), None, "only one class"),
        ("roc_auc_score", (["a", "a"], [1, 2]), None, "only one class"),
        ("roc_auc_score", (["a", "a"], [[0.5, 0.5]] * 2), None, "only one class"),
        ("roc_auc_score", ([2, 2], [[0.2, 0.3, 0.5]] * 2), None, "only one class"),
        ("roc_auc_score", ([0, 1], [1, 2]), [0, 1], "only one class"),
        ("average_precision_score", ([0, 0], [1, 2]), None, "no row is of the positive class"),
        ("break_even_point", ([0, 0], [1, 2]), None, "no row is of the positive class"),
        ("precision_score", ([0, 1], [0, 0]), None, "no row is predicted to be of class 1"),
        ("recall_score", ([0, 0], [0, 1]), None, "no row is of class 1"),
        ("f1_score", ([0, 0], [0, 0]), None, "no row is of, or predicted to be of, class 1"),
        ("false_positive_rate", ([1, 1, 1], [1, 0, 1]), [0.1, 0.2, 0.7], "every row is of class 1"),
        ("matthews_corrcoef", ([0, 1], [1, 1]), None, "every row is predicted to be of one class"),
        ("r2_score", ([0.1, 0.1, 0.1], [1, 2, 3]), None, "the same in every row"),
        ("gain_ratio", ([0, 1], ["a", "a"]), None, "the same in every row"),
    ],
)
def test_an_undefined_figure_is_nan_and_says_why(name, arguments, weights, reason):
    with pytest.warns(metrics.UndefinedMetricWarning, match=f"{name} is undefined, because .*{reason}") as caught:
        assert math.isnan(getattr(metrics, name)(*arguments, sample_weight=weights))
    assert len(caught) == 1 and caught[0].filename == __file__


def test_curves_of_one_class_say_what_is_undefined():
    with pytest.warns(metrics.UndefinedMetricWarning, match="true positive rate is undefined"):
        false_rate, true_rate, _ = metrics.roc_curve([0, 0], [1, 2])
    assert np.isnan(true_rate).all() and false_rate[-1] == 1


def test_figures_serve_as_scikit_learn_scorers(rows):
    scorer = pickle.loads(pickle.dumps(make_scorer(metrics.f1_score, average="macro")))
    ours, theirs = (
        GridSearchCV(ff.LogisticRegression(), {"C": [0.1, 1]}, scoring=scoring).fit(rows.logits, rows.classes)
        for scoring in (scorer, "f1_macro")
    )
    assert ours.best_score_ == approx(theirs.best_score_)


def test_figures_need_no_scikit_learn():
    code = "import sys, fivefold as ff; ff.metrics.roc_auc_score([0, 1], [1, 2]); assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
