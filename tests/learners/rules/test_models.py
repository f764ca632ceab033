from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.core import deadline
from fivefold.learners.rules import gains, ripper

every_learner = pytest.mark.parametrize("learner", [ff.ID3Classifier, ff.C45Classifier, ff.RuleListClassifier])


@every_learner
def test_threads_change_no_bit_of_a_table_with_gaps(learner, mixed_table, monkeypatch):
    X, y = mixed_table(0, 5000)
    monkeypatch.setattr(gains, "_CELLS_A_CALL", 1)  # so that even this table is shared out
    monkeypatch.setattr(ripper, "_FEWEST_CELLS_FOR_THREADS", 1)
    assert_array_equal(*(learner(n_jobs=n_jobs).fit(X, y).predict_proba(X) for n_jobs in (1, 2)))


@every_learner
def test_weights_that_sum_to_one_keep_the_evidence_of_their_rows(learner, mixed_table):
    X, y = mixed_table(0)
    weighted = learner().fit(X, y, np.full(len(y), 1 / len(y)))
    assert_allclose(weighted.predict_proba(X), learner().fit(X, y).predict_proba(X))


@every_learner
def test_class_weights_are_weights_of_rows(learner, mixed_table):
    X, y = mixed_table(0)
    expected = learner().fit(X, y, np.where(y == "高", 4, 1)).export_text()
    assert learner(class_weight={"高": 4}).fit(X, y).export_text() == expected != learner().fit(X, y).export_text()


@pytest.mark.parametrize("model", [ff.ID3Classifier(), ff.C45Classifier(confidence=None)])
def test_a_tree_past_its_deadline_asks_one_question(model, mixed_table):
    with deadline.within(0):
        assert model.fit(*mixed_table(0)).get_depth() == 1


@pytest.mark.parametrize(
    ("learner", "field", "index", "value"),
    [
        (ff.C45Classifier, "column", 0, 4),
        (ff.C45Classifier, "column", 0, -1),
        (ff.C45Classifier, "column", -1, 0),
        (ff.C45Classifier, "child_starts", 1, 0),
        (ff.C45Classifier, "child_starts", -1, 10**6),
        (ff.C45Classifier, "count_starts", 1, 10**6),
        (ff.C45Classifier, "count_labels", 0, 3),
        (ff.C45Classifier, "weight", 1, 0),
        (ff.C45Classifier, "counts", 0, np.nan),
        (ff.RuleListClassifier, "column", 0, 4),
        (ff.RuleListClassifier, "column", 0, -1),
        (ff.RuleListClassifier, "starts", 1, 10**6),
        (ff.RuleListClassifier, "starts", 0, -1),
        (ff.RuleListClassifier, "counts", 0, -1),
    ],
)
def test_a_damaged_step_is_refused(learner, field, index, value, mixed_table):
    step = learner().fit(*mixed_table(0))._predictor
    step._check()
    changed = getattr(step, field).copy()
    changed[index] = value
    for damaged in (changed, getattr(step, field)[:-1]):
        with pytest.raises(ff.InputError):
            replace(step, **{field: damaged})._check()


@pytest.mark.parametrize(
    ("learner", "name", "value"),
    [
        (ff.ID3Classifier, "min_gain", -1),
        (ff.ID3Classifier, "max_depth", 0),
        (ff.C45Classifier, "confidence", 0.75),
        (ff.C45Classifier, "min_samples_leaf", 0),
        (ff.RuleListClassifier, "n_optimizations", -1),
        (ff.RuleListClassifier, "prune", "no"),
    ],
)
def test_a_bad_parameter_is_named(learner, name, value):
    with pytest.raises(ff.InputError, match=name):
        learner(**{name: value}).fit([[0], [1]], [0, 1])
