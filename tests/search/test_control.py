"""Repeating, interrupting and resuming a search, and grids."""

import json
import logging
import signal
from contextlib import contextmanager

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import ParameterGrid

import fivefold as ff
from fivefold import InputError
from fivefold.cli import main
from fivefold.search import training

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def train(table, **options):
    return ff.train(table, "spend", **{"ignore": "churn", "folds": 2} | options)


def timeless(model):
    return [{key: row[key] for key in row if key not in ("seconds", "finished")} for row in model.leaderboard]


@contextmanager
def after_trials(count, action):
    """Yields the list of the trials' lines of progress."""
    lines, logger = [], logging.getLogger("fivefold")

    class Counter(logging.Handler):
        def emit(self, record):
            if hasattr(record, "leaderboard"):
                lines.append(record.getMessage())
                if len(lines) == count:
                    action()

    counter, level = Counter(), logger.level
    logger.setLevel(logging.DEBUG)
    logger.addHandler(counter)
    try:
        yield lines
    finally:
        logger.removeHandler(counter)
        logger.setLevel(level)


def kill():
    raise SystemExit


def test_trials_repeat_bit_for_bit_on_any_number_of_cores(customers, monkeypatch):
    first = train(customers, trials=8)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    second = train(customers, trials=8)
    assert timeless(first) == timeless(second) and len(first.leaderboard) == 9 and first.test == second.test
    assert_array_equal(first.predict_interval(customers), second.predict_interval(customers))


@pytest.mark.parametrize("options", [{"trials": 6}, {"trials": 14, "models": "ridge,tree"}])
def test_a_killed_search_resumes_to_the_same_model(customers, tmp_path, options):
    whole, file = train(customers, **options), tmp_path / "search"
    with pytest.raises(SystemExit), after_trials(4, kill):
        train(customers, checkpoint=file, **options)
    with after_trials(None, None) as lines:
        resumed = train(customers, checkpoint=file, resume=True, **options)
    assert len(lines) == options["trials"] - 4 and not list(tmp_path.iterdir())
    assert timeless(resumed) == timeless(whole) and resumed.test == whole.test
    assert_array_equal(resumed.predict(customers), whole.predict(customers))


def test_resuming_needs_the_same_search(customers, tmp_path):
    file = tmp_path / "search"
    assert "no search to resume" in train(customers, trials=1, checkpoint=file, resume=True).warnings[0]
    with pytest.raises(SystemExit), after_trials(1, kill):
        train(customers, checkpoint=file)
    for table, options in ((customers[1:], {}), (customers, {"seed": 1}), (customers, {"metric": "mae"})):
        with pytest.raises(InputError, match="had other data or options"):
            train(table, checkpoint=file, resume=True, **options)
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match="is damaged"):
        train(customers, checkpoint=file, resume=True)


def test_a_checkpoint_never_replaces_another_file(customers, tmp_path):
    (file := tmp_path / "notes.txt").write_text("mine")
    assert "could not be resumed" in train(customers, trials=1, checkpoint=file).warnings[0]
    assert file.read_text() == "mine"


def test_ctrl_c_gives_the_best_model_so_far(customers):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with after_trials(3, lambda: signal.raise_signal(signal.SIGINT)):
            model = train(customers, trials=1000)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(model.leaderboard) == 4 and "interrupted after 3 trials" in model.warnings[0]
    assert model.test["r2"]["value"] > 0.85


def test_ctrl_c_loses_none_of_the_commands_warnings(customers, tmp_path, capsys):
    customers.write_csv(file := tmp_path / "customers.csv")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with after_trials(1, lambda: signal.raise_signal(signal.SIGINT)):
            status = main(["train", str(file), "--target", "spend", "--trials", "9", "--folds", "2"])
    finally:
        signal.signal(signal.SIGINT, before)
    said = capsys.readouterr().err
    assert status == 130 and "warning: the search was interrupted after 1 trial" in said and "Fitting" not in said


def test_a_search_in_which_every_trial_fails_leaves_no_checkpoint(customers, tmp_path):
    with pytest.raises(InputError, match="svm said: a precomputed kernel"):
        train(customers, grid={"svm": {"kernel": "precomputed"}}, checkpoint=tmp_path / "search")
    assert not list(tmp_path.iterdir())


def test_failures_before_the_first_success_are_resumed_too(customers, tmp_path):
    options = {"grid": {"svm": {"kernel": ["precomputed", "rbf", "linear"]}}, "checkpoint": tmp_path / "search"}
    with pytest.raises(SystemExit), after_trials(2, kill):
        train(customers, **options)
    with after_trials(None, None) as lines:
        resumed = train(customers, resume=True, **options)
    assert len(lines) == 1 and resumed.leaderboard[-1]["parameters"] == {"kernel": "precomputed"}


def test_the_command_lists_a_failure_beside_the_same_learners_success(customers, tmp_path, capsys):
    customers.write_csv(file := tmp_path / "customers.csv")
    (grid := tmp_path / "grid.json").write_text('{"svm": {"kernel": ["rbf", "precomputed"]}}')
    assert main(["train", str(file), "--target", "spend", "--grid", str(grid), "--folds", "2"]) == 0
    shown = capsys.readouterr().out
    assert "kernel=rbf" in shown and "failed: a precomputed kernel" in shown


def test_a_trial_that_would_not_fit_in_memory_is_listed_and_the_rest_go_on(customers, monkeypatch):
    monkeypatch.setattr(training, "room_for_fits", lambda *_, **__: 200_000)
    rows = {row["name"]: row for row in train(customers, trials=3, models="forest,linear").leaderboard}
    assert rows["forest"]["error"].startswith("MemoryError: it would need") and rows["linear"]["weight"] == 1


@pytest.mark.parametrize("kind", ["dict", "json", "json with a mark", "toml"])
def test_a_grid_tries_every_combination_and_keeps_the_best_alone(customers, tmp_path, kind):
    grid = {"tree": {"max_depth": [1, 4], "min_samples_leaf": [2, 9]}, "ridge": {"alpha": 1e5}}
    source = grid if kind == "dict" else tmp_path / f"grid.{kind[:4]}"
    if kind == "toml":
        source.write_text("[tree]\nmax_depth = [1, 4]\nmin_samples_leaf = [2, 9]\n[ridge]\nalpha = 1e5\n")
    elif kind != "dict":
        source.write_text(json.dumps(grid), encoding="utf-8" if kind == "json" else "utf-8-sig")
    table = customers.select("age", "spend", "churn")
    model = train(table, grid=source)
    tried = [row["parameters"] for row in model.leaderboard if row["name"] == "tree"]
    assert sorted(map(str, tried)) == sorted(map(str, ParameterGrid(grid["tree"]))) and len(model.leaderboard) == 6
    best = ff.DecisionTreeRegressor(**tried[0]).fit(table.select("age"), table["spend"])
    assert model.ensemble is None
    assert_allclose(model.predict(table), best.predict(table))


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"tre": {"max_depth": [1]}}, "did you mean 'tree'"),
        ({"tree": {"max_dept": [1]}}, "no parameter 'max_dept'; did you mean 'max_depth'"),
        ({"tree": {"max_depth": [1, -1]}}, "for tree, max_depth"),
        ({"tree": {"max_depth": []}}, "needs from 1 to"),
        ({"max_depth": [1, 2]}, "must be a model with its parameters"),
        ({"tree": {"max_depth": range(1, 200), "min_samples_leaf": range(1, 200)}}, "39,601 combinations"),
        ([], "must give each model's parameters"),
        ("absent.json", "absent.json"),
        (__file__, "is not JSON"),
    ],
)
def test_bad_grids(customers, grid, cause):
    with pytest.raises(InputError, match=cause):
        train(customers, grid=grid)


def test_a_grid_that_is_cut_short_says_so(customers):
    model = train(customers, grid={"alpha": [1, 2, 3]}, models="ridge", trials=2)
    assert model.warnings == ["only 2 of the grid's 3 combinations were tried; raise --trials"]


def test_a_grid_file_may_not_repeat_a_name(customers, tmp_path):
    (file := tmp_path / "grid.json").write_text('{"ridge": {"alpha": 1}, "ridge": {"alpha": 2}}')
    with pytest.raises(InputError, match=r"grid.json.: 'ridge' is given 2 times"):
        train(customers, grid=file)


@pytest.mark.parametrize(("labels", "key"), [((1, 2), 1), ((1, 2), "1"), (("left", "stayed"), "left")])
def test_a_grid_weights_classes_by_their_labels(labels, key):
    x, y = [i % 7 + 4.0 * (i % 2) for i in range(80)], [labels[i % 2] for i in range(80)]
    model = ff.train({"x": x, "y": y}, "y", grid={"logistic": {"class_weight": {key: 2}}}, folds=2, holdout=0)
    assert model.predict_proba({"x": [5.0]})[0, 0] == pytest.approx(2 / 3, abs=0.05)
