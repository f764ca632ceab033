"""Real fits in processes of their own: under fork, under Ctrl-C, and compiled for another processor."""

import os
import pickle
import subprocess
import sys

from numpy.testing import assert_allclose

SETUP = """
import os, signal, sys, threading, time
import numpy as np
import fivefold as ff
from fivefold.core import threads

threads.usable_cores = lambda: 2
X = np.random.default_rng(0).normal(size=(40_000, 20))
y = X[:, 0] + X[:, 1] * X[:, 2]
"""


def run(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", SETUP + program],
        env=os.environ | environment,
        capture_output=True,
        timeout=600,  # a hang should fail, not stall the run
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def test_a_child_forked_during_fits_can_fit():
    program = """
def predictions():
    boosting = ff.GradientBoostingRegressor(n_estimators=5, random_state=0)
    forest = ff.RandomForestRegressor(2, max_depth=3, random_state=0)
    return np.array([model.fit(X, y).predict(X) for model in (boosting, forest, ff.Ridge())])

expected, finished = predictions(), threading.Event()

def keep_fitting():
    while not finished.is_set():
        predictions()

busy = threading.Thread(target=keep_fitting)
busy.start()
statuses = []
for _ in range(6):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(0 if np.array_equal(predictions(), expected) else 1)
    statuses.append(os.waitpid(child, 0)[1])
finished.set()
busy.join()
print(*statuses)
"""
    assert run(program).split() == [b"0"] * 6


def test_a_child_forked_while_another_thread_compiles_can_compile():
    program = """
from numba.core.compiler_lock import global_compiler_lock
from fivefold.core.kernel import kernel

@kernel
def double(x: int) -> int:
    return 2 * x

def hold_the_compiler():
    with global_compiler_lock:
        holding.set()
        time.sleep(0.3)

holding = threading.Event()
threading.Thread(target=hold_the_compiler).start()
holding.wait()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(double(21))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), double(4))
"""
    assert run(program, FIVEFOLD_CACHE_DIR=os.devnull).split() == [b"42", b"8"]


def test_ctrl_c_stops_an_endless_fit_and_leaves_all_usable():
    program = """
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with it ignored
for model, n_rows in (
    (ff.GradientBoostingRegressor(early_stopping=False), 3000),
    (ff.GradientBoostingRegressor(early_stopping=False, loss="huber"), 40_000),
    (ff.RandomForestRegressor(random_state=0), 10_000),
):
    expected = model.set_params(n_estimators=2).fit(X[:n_rows], y[:n_rows]).predict(X)
    for delay in (0.05, 0.2):
        timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            model.set_params(n_estimators=10**6).fit(X[:n_rows], y[:n_rows])
        except KeyboardInterrupt:
            for _ in range(3000):  # a thread that was being started or joined just then ends by itself
                time.sleep(0.01 * (threading.active_count() > 1))
            print(threading.active_count(), model.__sklearn_is_fitted__())
    assert np.array_equal(model.set_params(n_estimators=2).fit(X[:n_rows], y[:n_rows]).predict(X), expected)
"""
    assert run(program).decode().splitlines() == ["1 False"] * 6


def test_a_generic_processor_gives_the_same_models():
    program = """
import pickle
from numba.core.registry import cpu_target
from fivefold.base import catalog

X, y, outputs = X[:3000], y[:3000], {}
mixed = np.column_stack([np.round(X[:, 0] * 3), np.where(X[:, 1] > 1, np.nan, X[:, 1]), X[:, 2:]])
targets = {"regression": y, "binary": y > 0, "multiclass": np.digitize(y, [-1, 1])}
variants = {
    "GradientBoostingRegressor": [{"loss": "huber"}],
    "DecisionTreeClassifier": [{"criterion": "entropy"}],
    "DecisionTreeRegressor": [{"criterion": "absolute_error"}],
    "LogisticRegression": [{"l1_ratio": 1}],
}
for learner in catalog.learners():
    for task in learner.tasks:
        for variant in ({}, *variants.get(learner.estimator, ())):
            model, rows = learner.load()(**variant), mixed if "categories" in learner.inputs else X
            rows = np.round(np.abs(rows) * 2) if {"codes", "counts"} & set(learner.inputs) else rows
            small = {"n_estimators": 4, "max_depth": 5, "random_state": 0, "categorical_features": [0]}
            small |= learner.quick
            model.set_params(**{name: small[name] for name in small.keys() & model.get_params().keys()})
            predict = getattr(model.fit(rows, targets[task]), "predict_proba", model.predict)
            outputs[f"{learner.estimator} {task} {variant}"] = np.concatenate([predict(rows), predict(rows[:9])])
pickle.dump((cpu_target.target_context.codegen().magic_tuple()[1], outputs), sys.stdout.buffer)
"""
    _, expected = pickle.loads(run(program))
    processor, outputs = pickle.loads(run(program, NUMBA_CPU_NAME="generic"))
    assert processor == "generic" and outputs.keys() == expected.keys()
    for name in expected:
        assert_allclose(outputs[name], expected[name], atol=1e-6, err_msg=name)
