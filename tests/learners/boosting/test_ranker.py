from itertools import combinations

import numpy as np
import pytest
from lightgbm import LGBMRanker
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.core.team import Member
from fivefold.learners.boosting.lambdas import TRUNCATION, LambdaLoss
from fivefold.learners.boosting.losses import relative_weights


def queries(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return (
        X,
        np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=n_rows) / 2, [0.5, 1.5, 2.5]),
        random.integers(n_rows // 20, size=n_rows),
    )


@pytest.mark.parametrize("size", [2, 9, 45])
def test_the_lambdas_are_the_slopes_of_the_weighted_pairs_loss(size):
    random = np.random.default_rng(size)
    y, scores = np.append([0.0, 2], random.integers(4, size=size - 2)), random.normal(size=size)
    loss = LambdaLoss(y, np.zeros(size, int), relative_weights(None, size)[0]).for_member(
        Member(0, 1, np.zeros(32, np.int64)), False
    )
    loss.scores[0, :size] = scores
    loss.write_gradients(0)
    ranks, gains = np.argsort(np.argsort(-scores)), 2**y - 1
    ideal = (np.sort(gains)[::-1] / np.log2(2 + np.arange(size)))[:TRUNCATION].sum()
    better, worse = np.transpose(
        [
            sorted(pair, key=lambda row: -y[row])
            for pair in combinations(range(size), 2)
            if ranks[list(pair)].min() < TRUNCATION
        ]
    )
    swaps = (gains[better] - gains[worse]) * abs(1 / np.log2(2 + ranks[better]) - 1 / np.log2(2 + ranks[worse])) / ideal
    swaps /= 0.01 + abs(scores[better] - scores[worse])
    total = 2 * (swaps / (1 + np.exp(scores[better] - scores[worse]))).sum()

    def value(at):
        return np.log2(1 + total) / total * swaps @ np.logaddexp(0, at[worse] - at[better])

    up, down = (np.array([value(scores + step) for step in sign * 1e-3 * np.eye(size)]) for sign in (1, -1))
    expected = np.column_stack([(up - down) / 2e-3, (up + down - 2 * value(scores)) / 1e-6])
    assert_allclose(loss.sheet.gradients[: 2 * size].reshape(size, 2), expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("n_rows", [3000, 40_000])
def test_threads_and_the_names_of_queries_change_nothing(n_rows):
    X, y, groups = queries(n_rows)
    one, two = (
        ff.GradientBoostingRanker(n_estimators=10, n_jobs=n).fit(X, y, groups=ids)
        for n, ids in ((1, groups), (2, [f"问{id:05}" for id in groups]))
    )
    assert_array_equal(one.predict(X), two.predict(X))
    assert one.score(X, y, groups) > 0.8


def test_early_stopping_holds_out_whole_queries():
    X, y, groups = queries(2000)
    model = ff.GradientBoostingRanker(n_estimators=2000, early_stopping=True, random_state=0).fit(X, y, groups)
    assert model.n_estimators_ < model.n_iter_ < 2000 and model.validation_score_.min() > model.train_score_.min()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_ranks_as_well_as_lightgbm(shared_data):
    train, test = (ff.read_table(shared_data / "special" / f"rank-{part}.svm.gz") for part in ("train", "test"))
    (X, y, groups), (new, truth, new_groups) = (
        (one[:, 2:].to_numpy(), one["label"], one["qid"]) for one in (train, test)
    )
    theirs = LGBMRanker(verbose=-1, n_jobs=1).fit(X, y.to_numpy(), group=groups.rle().struct[0].to_numpy()).predict(new)
    bar = ff.metrics.ndcg_score(truth, theirs, groups=new_groups, k=10, gain="exponential") - 0.01
    assert ff.GradientBoostingRanker().fit(X, y, groups=groups).score(new, truth, new_groups) >= bar


@pytest.mark.parametrize(
    ("y", "groups", "words"),
    [
        ([0, 1, 0, 1], [2, 2], "a query id for each row"),
        ([0, -1, 0, 1], [0] * 4, "grade from 0"),
        ([0, 1, 0, 1], range(4), "no order to learn"),
    ],
)
def test_bad_input_is_named(y, groups, words):
    with pytest.raises(ff.InputError, match=words):
        ff.GradientBoostingRanker().fit(np.eye(4), y, groups)
