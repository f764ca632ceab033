"""Each learner's graph gives its numbers."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import fivefold as ff
from fivefold.base import catalog
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF
from fivefold.model.onnx.whole import as_onnx

FLOAT32 = 1e-4
SMALL = {"n_estimators": 6, "max_iter": 10, "random_state": 0}
CASES = [(learner, task) for learner in catalog.learners() for task in learner.tasks]
KEPT = sorted((Path(__file__).parents[1] / "fixtures").glob("*.ffm"))
EXPORTING = {learner.estimator for learner in catalog.learners() if learner.exports}
EXPORTING |= {"SelfTrainingClassifier"}  # as its base does, though --exportable leaves it out
EXPORTING |= {"AutoClassifier", "AutoRegressor", "model-binary", "model-multiclass", "model-regression", "model-blend"}
EXPORTING |= {"model-measures"}

random = np.random.default_rng(0)
X = random.normal(size=(200, 3))
VALUE = X[:, 0] + X[:, 1] ** 2 + random.normal(0, 0.2, 200)
Y = {"binary": VALUE > 1, "multiclass": np.digitize(VALUE, [0, 1.5]), "regression": VALUE}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(("learner", "task"), CASES, ids=[f"{one.estimator}-{task}" for one, task in CASES])
def test_the_catalog_says_truly_which_learners_export(learner, task, exported):
    estimator, rows = learner.load()(), np.abs(2 * X).round() if {"codes", "counts"} & set(learner.inputs) else X
    estimator.set_params(
        **{name: SMALL[name] for name in SMALL if name in estimator.get_params()} | dict(learner.quick)
    )
    estimator.fit(rows, Y[task])
    if learner.estimator not in EXPORTING:
        with pytest.raises(ff.InputError, match=f"{learner.estimator} cannot be exported.*--exportable"):
            as_onnx(estimator)
        return
    graph = exported(estimator)
    graph.agrees_on(rows, FLOAT32 if learner.name == "mlp" else 1e-9)
    assert all(len(output) == 0 for output in graph.run(rows[:0]).values())


def test_learners_of_one_name_export_alike():
    learners = catalog.learners()
    assert not {one.name for one in learners if one.exports} & {one.name for one in learners if not one.exports}


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_kept_file_exports_or_says_why_not(path, exported):
    model, rows = ff.load(path), json.loads(path.with_suffix(".json").read_text())["rows"]
    if not path.name.startswith(tuple(f"{name}-" for name in EXPORTING)):
        with pytest.raises(ff.InputError, match="cannot be exported to ONNX; train with --exportable"):
            as_onnx(model)
        return
    graph = exported(model)
    named = isinstance(rows[0], dict)
    columns = {name: [row[name] for row in rows] for name in rows[0]} if named else np.array(rows, object)
    if path.name.startswith("model-measures"):  # a graph takes 86 for 86㎡, and seconds for a time
        columns = dict(zip(model._columns.names, model._columns.read(model._read(rows)).X.T, strict=True))
        assert np.array_equal(model.predict(columns), model.predict(rows))
    graph.agrees_on(columns, FLOAT32 if path.name.startswith("MLP") else 1e-9)


@pytest.mark.parametrize(
    "estimator",
    [
        ff.DecisionTreeClassifier(),
        ff.RandomForestClassifier(n_estimators=140, random_state=0),  # more than are gathered at once
        ff.ExtraTreesRegressor(n_estimators=5, random_state=0),
        ff.GradientBoostingClassifier(n_estimators=20, min_samples_leaf=3),
        ff.SymmetricBoostingClassifier(n_estimators=20, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_trees_branch_alike_at_thresholds_gaps_and_categories(estimator, exported):
    random = np.random.default_rng(1)
    small, large = random.choice([-1, 0, 1, 2, 2.5, 7], 600), random.integers(0, 90, 600)
    rows = np.column_stack([1.7e9 + random.integers(0, 9, 600), 1e-7 * random.normal(size=600), small, large])
    y = (rows[:, 0] % 2 + (rows[:, 1] > 0) + (small % 2 == 0) + (large % 3 == 0)).astype(int).clip(0, 3)
    rows[random.random(rows.shape) < 0.1] = np.nan
    trees = estimator.set_params(categorical_features=[2, 3]).fit(rows, y)._predictor
    assert (trees.rule == CATEGORY_SET).any()
    probes = rows[random.integers(0, 600, 3000)]
    for column in range(4):
        cuts = trees.threshold[(trees.feature == column) & (trees.rule != CATEGORY_SET)]
        near = [cuts, np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)]
        values = np.concatenate([*near, [np.nan, np.inf, -np.inf, -0.0, 1.5, 2.25, 64, 1e300]])
        probes[:, column] = np.where(random.random(3000) < 0.5, random.choice(values, 3000), probes[:, column])
    graph = exported(estimator)
    outputs = graph.run(probes)
    name, wanted = ("probabilities", "predict_proba") if "probabilities" in outputs else ("prediction", "predict")
    np.testing.assert_allclose(outputs[name], getattr(estimator, wanted)(probes), rtol=0, atol=1e-12)


def test_trees_of_one_leaf(exported):
    for estimator in (ff.GradientBoostingRegressor(n_estimators=3), ff.RandomForestClassifier(n_estimators=3)):
        estimator.fit(np.ones((40, 2)), np.arange(40) % 3 == 0)
        assert (estimator._predictor.feature == LEAF).all()
        exported(estimator).agrees_on(X[:5, :2])


def test_trees_of_one_leaf_among_others(exported):
    forest = ff.RandomForestRegressor(n_estimators=30, random_state=0).fit(X[:6], [5.0, 1, 1, 1, 1, 1])
    assert 0 < (forest._predictor.feature[forest._predictor.roots] == LEAF).sum() < 30
    exported(forest).agrees_on(X)
    (predicted,) = ReferenceEvaluator(as_onnx(forest)).run(None, {f"x{at}": X[:9, [at]] for at in range(3)})
    np.testing.assert_allclose(predicted, forest.predict(X[:9]))


def test_the_reference_runtime_reads_category_sets_alike():
    codes = np.random.default_rng(2).integers(0, 8, (200, 2)).astype(float)
    tree = ff.DecisionTreeRegressor(max_leaf_nodes=20, categorical_features=[0, 1]).fit(codes, VALUE)
    (predicted,) = ReferenceEvaluator(as_onnx(tree)).run(None, {"x0": codes[:, :1], "x1": codes[:, 1:]})
    np.testing.assert_allclose(predicted, tree.predict(codes))


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu", "silu"])
def test_each_activation_near_and_far(activation, exported):
    network = ff.MLPClassifier((8, 8), activation=activation, max_iter=5, random_state=0).fit(X, Y["multiclass"])
    exported(network).agrees_on(np.vstack([X, 1e3 * X[:9], 1e30 * X[:9]]), FLOAT32)


def test_a_network_of_counts_and_several_targets(exported):
    exported(ff.MLPRegressor(loss="poisson", max_iter=5, random_state=0).fit(X, np.abs(VALUE))).agrees_on(X, FLOAT32)
    exported(ff.Ridge().fit(X, X[:, :2] * 3)).agrees_on(X)


def test_what_an_estimator_cannot_do_is_refused(exported):
    with pytest.raises(Exception, match="takes no missing or infinite values"):
        exported(ff.LogisticRegression().fit(X, Y["binary"])).run(np.array([[0, np.nan, 0]]))
    with pytest.raises(ff.InputError, match="several labels"):
        as_onnx(ff.MLPClassifier(max_iter=2).fit(X, (X > 0).astype(int)))
    with pytest.raises(ff.InputError, match=r"naive_bayes.* of AdaBoostClassifier"):
        as_onnx(ff.AdaBoostClassifier(ff.GaussianNB(), n_estimators=2).fit(X, Y["binary"]))
