import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import semi_supervised
from sklearn.datasets import load_digits, make_moons
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff
from fivefold.learners.semi_supervised.spreading import spread

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MOONS, SIDES = make_moons(300, noise=0.05, random_state=0)
GIVEN = np.concatenate([np.flatnonzero(side == SIDES)[:3] for side in (0, 1)])
FEW = np.where(np.isin(np.arange(300), GIVEN), SIDES, -1)
KINDS = {
    "spreading": ff.LabelSpreading,
    "self-training": ff.SelfTrainingClassifier,
    "pretrained": lambda: ff.PretrainedClassifier(8, pretrain_iter=2, max_iter=2, random_state=0),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_every_way_to_write_no_label_means_the_same(make):
    expected = make().fit(MOONS, FEW).predict_proba(MOONS)
    words = [None if label < 0 else "ab"[label] for label in FEW]
    numbers = [None if label < 0 else int(label) for label in FEW]
    for y, classes in (
        (np.where(FEW < 0, np.nan, FEW), [0, 1]),
        (numbers, [0, 1]),
        (pl.Series(numbers), [0, 1]),
        (pd.Series(numbers, dtype="Int64"), [0, 1]),
        (words, ["a", "b"]),
        ([np.nan if word is None else word for word in words], ["a", "b"]),
        (np.array([word or -1 for word in words], object), ["a", "b"]),
        (pd.Series(words, dtype="category"), ["a", "b"]),
    ):
        model = make().fit(MOONS, y)
        assert model.classes_.tolist() == classes
        assert_allclose(model.predict_proba(MOONS), expected)


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_no_label_at_all_is_refused(make):
    with pytest.raises(ff.InputError, match="no row of y has a label"):
        make().fit(MOONS, np.full(300, -1))


@pytest.mark.parametrize("seed", range(5))
def test_spreading_solves_its_equation(seed):
    random = np.random.default_rng(seed)
    weights = random.random((30, 30)) * (random.random((30, 30)) < 0.4)
    weights, seeds = weights + weights.T, np.eye(30, 3)
    scales = 1 / np.sqrt(weights.sum(axis=1))
    exact = np.linalg.solve(np.eye(30) - 0.9 * scales[:, None] * weights * scales, seeds)
    assert_allclose(spread(sparse.csr_array(weights), seeds, 0.9, 1e-12, 200, 1)[0], exact, atol=1e-9)


def test_labels_follow_the_moons_to_new_rows():
    new, sides = make_moons(200, noise=0.05, random_state=1)
    model = ff.LabelSpreading().fit(MOONS, FEW)
    assert (model.transduction_ == SIDES).mean() > 0.99 and model.score(new, sides) > 0.99


def test_rows_that_no_label_reaches_get_a_distribution():
    chain = np.arange(3000.0)[:, None] ** 1.01
    X, y = np.vstack([chain, chain[:20] - 1e6, np.full((20, 1), 1e6)]), np.full(3040, -1)
    y[[0, 10]] = 0, 1
    model = ff.LabelSpreading(n_neighbors=3).fit(X, y)
    assert (model.label_distributions_ >= 0).all()
    assert_allclose(model.label_distributions_.sum(axis=1), 1)
    assert set(model.transduction_[3000:3020]) == {0} and set(model.transduction_[[2999, 3039]]) == {1}


def test_self_training_by_threshold_is_scikit_learns():
    ours = ff.SelfTrainingClassifier(ff.GaussianNB(), threshold=0.9).fit(MOONS, FEW)
    theirs = semi_supervised.SelfTrainingClassifier(ff.GaussianNB(), threshold=0.9).fit(MOONS, FEW)
    assert_array_equal(ours.transduction_, theirs.transduction_)
    assert_array_equal(ours.labeled_iter_, theirs.labeled_iter_)
    assert_allclose(ours.predict_proba(MOONS), theirs.predict_proba(MOONS))


@pytest.mark.parametrize("labels", ["hard", "soft"])
def test_each_class_takes_its_best_few_and_each_round_is_recorded(labels):
    model = ff.SelfTrainingClassifier(criterion="k_best", k_best=5, max_iter=3, labels=labels).fit(MOONS, FEW)
    assert [(one["by_class"], one["unlabelled"]) for one in model.history_] == [
        ({0: 5, 1: 5}, n) for n in (284, 274, 264)
    ]
    chances = np.where(FEW < 0, ff.LogisticRegression().fit(MOONS[GIVEN], SIDES[GIVEN]).predict_proba(MOONS)[:, 1], 0.5)
    assert set(np.flatnonzero(model.labeled_iter_ == 1)) == {*np.argsort(chances)[:5], *np.argsort(chances)[-5:]}
    assert_array_equal(model.transduction_[GIVEN], SIDES[GIVEN])


@pytest.mark.parametrize("base", [make_pipeline(StandardScaler(), ff.LogisticRegression()), ff.LinearSVC()])
def test_a_base_may_be_a_pipeline_or_give_only_margins(base):
    assert ff.SelfTrainingClassifier(base).fit(MOONS, FEW).score(MOONS, SIDES) > 0.7


def test_an_autoencoder_rebuilds_rows_in_their_own_units():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 2)) @ random.normal(size=(2, 12)) * np.logspace(-3, 3, 12) + 1e4
    model = ff.Autoencoder(16, noise=0.1, random_state=0).fit(X)
    rebuilt = model.inverse_transform(codes := model.transform(X))
    assert codes.shape == (600, 16) and ((rebuilt - X).std(axis=0) < 0.2 * X.std(axis=0)).all()
    assert_allclose(model.reconstruction_error(X), np.square(rebuilt - X).sum(axis=1))
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 5


def test_unlabelled_digits_help_every_learner():
    X, y = load_digits(return_X_y=True)
    scores = []
    for seed in range(3):
        test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [450])
        given = np.concatenate([train[y[train] == digit][:4] for digit in range(10)])
        few = np.where(np.isin(train, given), y[train], -1)
        alone = ff.LogisticRegression(), ff.PretrainedClassifier(pretrain_iter=0, random_state=seed)
        helped = ff.LabelSpreading(), ff.SelfTrainingClassifier(), ff.PretrainedClassifier(random_state=seed)
        fitted = [one.fit(X[given], y[given]) for one in alone] + [one.fit(X[train], few) for one in helped]
        scores.append([one.score(X[test], y[test]) for one in fitted])
    line, network, spreading, self_training, pretrained = np.mean(scores, axis=0)
    assert spreading > max(line, network) + 0.03 and self_training > line + 0.01 and pretrained > network + 0.01


@pytest.mark.parametrize(
    "y",
    [
        np.ma.array(SIDES, mask=FEW < 0),
        pd.Series(FEW, dtype="Int64").where(FEW >= 0),
        pd.Series(SIDES, dtype="category").where(FEW >= 0),
        pl.DataFrame({"y": pl.Series(FEW).replace(-1, None)}),
    ],
    ids=["masked", "nullable", "category", "frame"],
)
def test_gaps_hide_their_labels_and_leave_the_rest_whole(y):
    model = ff.SelfTrainingClassifier(max_iter=0).fit(MOONS, y)
    assert model.classes_.dtype.kind == "i"
    assert_array_equal(model.transduction_, FEW)


def test_minus_one_beside_gaps_may_have_been_a_class():
    with pytest.warns(ff.FivefoldWarning, match="if -1 is a class"):
        ff.LabelSpreading().fit(MOONS, np.resize([-1, 0, 1, np.nan], 300))


def test_the_score_is_of_the_labelled_rows():
    model = ff.LabelSpreading().fit(MOONS, FEW)
    assert model.score(MOONS, FEW) == model.score(MOONS, np.where(FEW < 0, np.nan, FEW), np.ones(300)) == 1
    assert model.fit(MOONS, 2 * SIDES - 1).score(MOONS, np.full(300, -1)) == 0.5


def test_self_training_knows_the_columns_of_any_base():
    base = make_pipeline(StandardScaler(), ff.LogisticRegression())
    model = ff.SelfTrainingClassifier(base).fit(pd.DataFrame(MOONS, columns=["a", "b"]), FEW)
    assert (model.n_features_in_, model.feature_names_in_.tolist()) == (2, ["a", "b"])


def test_self_training_takes_dicts_and_lazy_frames():
    frame, expected = pl.DataFrame(MOONS, ["a", "b"]), ff.SelfTrainingClassifier().fit(MOONS, FEW).predict_proba(MOONS)
    for rows in (frame.to_dicts(), frame.to_dict(as_series=False), frame.lazy()):
        assert_array_equal(ff.SelfTrainingClassifier().fit(rows, FEW).predict_proba(rows), expected)
