"""Every estimator in the catalog gives the same bits beside other threads, and in a forked process, as alone."""

import os
import signal
import sys
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from threading import Barrier

import joblib
import numpy as np
import polars as pl
import pytest
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_equal
from sklearn.model_selection import cross_val_score

import fivefold as ff
from fivefold.base import catalog
from fivefold.core import deadline
from fivefold.core.kernel import Kernel
from fivefold.engines.blas import one_blas_thread

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*fork:DeprecationWarning"
)

N_THREADS, SECONDS_OF_A_HANG = 3, 60
LEARNERS = {learner.estimator: learner for learner in catalog.learners()}
SMALL = {"random_state": 0, "n_estimators": 3, "max_iter": 3, "population_size": 16, "novelty": True}
every_learner = pytest.mark.parametrize("name", LEARNERS)


def make(name):
    estimator = LEARNERS[name].load()()
    settings = dict(LEARNERS[name].quick) | SMALL
    if name in ("BinaryRelevance", "ClassifierChain", "MultiOutputRegressor"):
        settings["estimator"] = ff.Ridge() if name == "MultiOutputRegressor" else ff.LogisticRegression()
    return estimator.set_params(**{key: settings[key] for key in settings.keys() & estimator.get_params().keys()})


@cache
def problem(name):
    """The arguments of `fit`, and what to ask about. All threads share them, and no array can be written to."""
    random, learner = np.random.default_rng(0), LEARNERS[name]
    X = random.integers(4, size=(150, 4)) + random.random((150, 4)) * ("codes" not in learner.inputs)
    values = X[:, 0] - X[:, 1] + random.normal(size=len(X))
    classes, flags, groups = np.digitize(values, [-1, 1]), X > 2, np.arange(len(X)) // 10
    for array in (X, values, classes, flags, groups):
        array.setflags(write=False)
    words = random.choice(["a", "bc", "de", "的"], (20, 3)).tolist()
    tags = [[word.upper() for word in sentence] for sentence in words]
    trees = [ff.Sentence(*pair, [2, 0, 2], ["left", "root", "right"]) for pair in zip(words, tags, strict=True)]
    if ".reinforcement." in learner.module:
        return ("FrozenLake-v1", 50), list(range(16))
    return {
        "AssociationRules": ((words,), [sentence[:1] for sentence in words]),
        "BayesianNetwork": ((flags,), flags),
        "BinaryRelevance": ((X, flags), X),
        "ClassifierChain": ((X, flags), X),
        "CRF": ((words, tags), words),
        "DependencyParser": ((trees,), words),
        "GradientBoostingRanker": ((X, classes, groups), X),
        "MultiOutputRegressor": ((X, X), X),
        "SequenceTransducer": ((words, tags), words),
    }.get(name, ((X, values if learner.tasks == catalog.REGRESSION else classes), X))


def fitted(name):
    return make(name).fit(*problem(name)[0])


def answers(name, estimator):
    methods = ("predict_proba", "decision_function", "action_values", "transform", "kneighbors", "score_samples")
    method = next((method for method in methods if hasattr(estimator, method)), "predict")
    return getattr(estimator, method)(problem(name)[1])


def answers_afresh(name):
    return answers(name, fitted(name))


def all_answers_afresh():
    return list(map(answers_afresh, LEARNERS))


answers_alone = cache(answers_afresh)


@pytest.fixture
def at_once(monkeypatch):
    """Runs a function on several threads that start together and take turns far more often than usual."""
    enter = warnings.catch_warnings.__enter__

    def enter_unless_ours(self):
        """The filters are the whole process's, and threads that leave out of turn restore each other's."""
        assert not sys._getframe(1).f_globals["__name__"].startswith("fivefold.")
        return enter(self)

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", enter_unless_ours)

    def run(work):
        start = Barrier(N_THREADS, timeout=SECONDS_OF_A_HANG)
        with ThreadPoolExecutor(N_THREADS) as pool:
            return list(pool.map(lambda _: (start.wait(), work())[1], range(N_THREADS)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield run
    sys.setswitchinterval(interval)


@every_learner
def test_threads_fit_at_once(name, at_once):
    assert_equal(at_once(lambda: answers_afresh(name)), [answers_alone(name)] * N_THREADS)


@every_learner
def test_threads_ask_one_estimator_at_once(name, at_once):
    estimator = fitted(name)  # not yet asked, so that the threads race to build what it builds on first use
    assert_equal(at_once(lambda: answers(name, estimator)), [answers_alone(name)] * N_THREADS)


def test_threads_resample_at_once(at_once):
    def interval():
        return ff.metrics.confidence_interval(ff.metrics.roc_auc_score, *rows, method="bootstrap", n_resamples=50)

    rows = [0, 0, 1, 0, 1, 0], [1, 2, 3, 4, 5, 6]
    assert at_once(interval) == [interval()] * N_THREADS


def on_another_thread(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()


def outcome_in_a_child(work, expected):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return {0: "same", -signal.SIGALRM: "hung"}.get(status, "failed")
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(SECONDS_OF_A_HANG)
        assert_equal(work(), expected)
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def test_a_child_fits_after_its_parent():
    expected = list(map(answers_alone, LEARNERS))
    assert outcome_in_a_child(all_answers_afresh, expected) == "same"


def test_a_child_reads_a_polars_frame_after_its_parent():
    y = np.arange(2000) % 3
    frame = pl.DataFrame({"text": np.array(["a", "b", "c"])[y], "whole": y, "digits": ["1", "no"] * 1000})
    frame = frame.with_columns(category=pl.col("text").cast(pl.Categorical), date=pl.col("whole").cast(pl.Date))
    numbers = frame["whole", "digits"]

    def work():
        return ff.NaiveBayes().fit(frame, y).predict_proba(frame), ff.Ridge().fit(numbers, y).predict(numbers)

    assert outcome_in_a_child(work, work()) == "same"


@every_learner
def test_a_child_fits_while_its_parent_does(name):
    """A fit is halted at its first kernel, and in each cached property, while another thread forks."""
    expected, outcomes = answers_alone(name), {}

    def halt(frame, event, _argument):
        is_cached = frame.f_back.f_code is cached_property.__get__.__code__
        is_a_stop = event == "call" and (is_cached or frame.f_code is Kernel.__call__.__code__)
        if is_a_stop and (place := frame.f_code.co_qualname) not in outcomes:
            outcomes[place] = on_another_thread(outcome_in_a_child, lambda: answers_afresh(name), expected)

    sys.setprofile(halt)
    try:
        in_the_parent = answers_afresh(name)
    finally:
        sys.setprofile(None)
    assert outcomes == dict.fromkeys(outcomes, "same")
    assert_equal(in_the_parent, expected)


def test_a_thread_that_holds_blas_and_is_out_of_time_disturbs_no_other():
    expected = list(map(answers_alone, LEARNERS))
    with one_blas_thread(), deadline.within(0):
        assert_equal(on_another_thread(all_answers_afresh), expected)
        assert on_another_thread(outcome_in_a_child, all_answers_afresh, expected) == "same"


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblib_cross_validates(backend, request):
    request.addfinalizer(lambda: get_reusable_executor().shutdown())
    for name in ("Ridge", "LogisticRegression", "GradientBoostingClassifier", "RandomForestRegressor", "SVC"):
        estimator, data = make(name), problem(name)[0]
        expected = cross_val_score(estimator, *data, cv=2, error_score="raise")
        with joblib.parallel_config(backend):
            assert_equal(cross_val_score(estimator, *data, cv=2, n_jobs=2, error_score="raise"), expected)
