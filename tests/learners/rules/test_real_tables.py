import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff

# The accuracies of Weka 3.6.14's J48 and JRip, with their defaults, on the splits of `held_out_accuracy`.
WEKA = {
    "adult": (0.8606, 0.8439),
    "eucalyptus": (0.5656, 0.5928),
    "mammography": (0.9854, 0.9836),
    "soybean": (0.9024, 0.9024),
    "telco_churn": (0.7780, 0.7889),
    "titanic": (0.7964, 0.7939),
}


def test_id3_splits_the_dating_table_first_on_coursework(shared_data):
    table = pl.read_csv(shared_data / "special" / "dating.csv").drop("次序")  # the row's number
    X, y = table.drop("约会"), table["约会"]
    model = ff.ID3Classifier().fit(X, y)
    assert all(line.startswith("if 课业 = ") for line in model.export_text().splitlines())
    assert_allclose(model.gains_, [0.108, 0.143, 0.141, 0.381, 0.289, 0.006], atol=1e-3)  # as in Teng Zhang's lectures
    assert model.score(X, y) == 1


def test_rules_learn_tic_tac_toe(shared_data):
    table = pl.read_csv(shared_data / "special" / "tic-tac-toe.csv")
    X, y = table.drop("Class"), table["Class"]
    splits = ShuffleSplit(20, test_size=0.3, random_state=0)
    assert cross_val_score(ff.RuleListClassifier(), X, y, cv=splits).mean() >= 0.98
    *wins, last = ff.RuleListClassifier().fit(X, y).export_text().splitlines()
    assert [line.count("-square = x") for line in wins] == [3] * 8
    assert last == "else Class = negative (332 rows, 100% right)"


@pytest.mark.parametrize("learner", [ff.ID3Classifier, ff.C45Classifier, ff.RuleListClassifier])
def test_breast_cancer(learner):
    X, y = load_breast_cancer(return_X_y=True)
    assert cross_val_score(make_pipeline(StandardScaler(), learner()), X, y).mean() > 0.90


def held_out_accuracy(model, path):
    table = pl.read_csv(path, infer_schema_length=None)
    table = table[[column.name for column in table if column.dtype != pl.String or column.n_unique() < 100]]
    train, test = np.split(np.random.default_rng(0).permutation(len(table)), [len(table) * 7 // 10])
    return model.fit(table[train, :-1], table[train, -1]).score(table[test, :-1], table[test, -1])


@pytest.mark.filterwarnings("ignore:column .* not seen in training")
@pytest.mark.parametrize(("learner", "peer"), [(ff.C45Classifier, 0), (ff.RuleListClassifier, 1)])
def test_accuracy_matches_wekas(learner, peer, shared_data):
    ours = [held_out_accuracy(learner(), shared_data / "tables" / f"{name}.csv.gz") for name in WEKA]
    leads = np.array(ours) - [accuracies[peer] for accuracies in WEKA.values()]
    assert leads.mean() > 0 and leads.min() > -0.02
