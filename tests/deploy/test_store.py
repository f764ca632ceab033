import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

import fivefold as ff
from fivefold.deploy.database import Database
from fivefold.deploy.monitor.log import MIGRATIONS as LOG_MIGRATIONS
from fivefold.deploy.store.names import name_for
from fivefold.deploy.store.store import MIGRATIONS

ROOT = Path(__file__).parents[2]
KEPT_STORES = sorted(Path(__file__).with_name("fixtures").glob("store-*"))


def live(store, name="churn"):
    return [version.version for version in store.versions(name) if version.live]


def test_a_version_keeps_its_scores_options_and_fingerprint(store, models, customers):
    first, second = store.add(models["churn"], "churn"), store.add(models["other"], "churn")
    assert [str(first), str(second), str(store.add(models["value"], "客户"))] == ["churn:1", "churn:2", "客户:1"]
    assert (first.test, first.rows, first.library) == (models["churn"].test, 2000, ff.__version__)
    assert first.options["cost"] == "fn=3" and first == store.find("churn:1")
    assert first.fingerprint == second.fingerprint != store.find("客户").fingerprint
    rows = customers(20, 1).drop("shop").with_columns(shop=None)
    assert np.array_equal(store.load(first).predict_proba(rows), models["churn"].predict_proba(rows))


def test_a_name_means_the_live_version_or_else_the_latest(store, models):
    for _ in range(3):
        store.add(models["other"], "churn")
    assert store.find("churn").version == 3 and live(store) == []
    store.promote("churn:2")
    store.add(models["other"], "churn")
    assert store.find("churn").version == 2


def test_rollbacks_walk_back_through_the_promotions(store, models):
    for _ in range(4):
        store.add(models["other"], "churn")
    for number in (1, 2, 2, 3, 2, 4):
        store.promote(f"churn:{number}")
    store.remove("churn:3")
    assert [store.rollback("churn").version for _ in range(2)] == [2, 1]
    with pytest.raises(ff.InputError, match="no other version was live before churn:1"):
        store.rollback("churn")
    events = [f"{event['action']} {event['version']}" for event in store.history("churn")[4:]]
    assert events == [*(f"promote {n}" for n in (1, 2, 3, 2, 4)), "remove 3", "rollback 2", "rollback 1"]


def test_removing_spares_the_live_version_a_twins_file_and_the_number(store, models):
    for name in ("churn", "churn", "other"):
        store.add(models[name], "churn")
    store.promote("churn:1")
    with pytest.raises(ff.InputError, match="it is live"):
        store.remove("churn:1")
    store.remove("churn:2")
    store.remove("churn:3")
    assert store.verify() == [] and len(list(store.path.glob("models/*"))) == 1
    assert store.add(models["other"], "churn").version == 4


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda store, model: store.add(model, "../up"), "cannot be called '../up'"),
        (lambda store, model: store.add(model, "a:1"), "cannot be called"),
        (lambda store, model: store.add(ff.Ridge(), "a"), "takes a model from train"),
        (lambda store, model: store.load("chrun"), "no model 'chrun' .* it has 'churn'"),
        (lambda store, model: store.load("churn:0"), "no version 0 of 'churn'; it has '1'"),
        (lambda store, model: store.load("churn:x"), "names no stored model"),
        (lambda store, model: store.promote("churn"), "which version to promote, such as churn:1"),
        (lambda store, model: store.remove("churn"), "which version to remove"),
        (lambda store, model: store.rollback("churn"), "no version is live"),
        (lambda store, model: store.rollback("churn:1"), "takes a name alone"),
        (lambda store, model: store.history("other"), "no model 'other'"),
    ],
)
def test_refusals_change_nothing(store, models, act, message):
    store.add(models["other"], "churn")
    before = store.versions(), store.history(), sorted(store.path.rglob("*"))
    with pytest.raises(ff.InputError, match=message):
        act(store, models["other"])
    assert (store.versions(), store.history(), sorted(store.path.rglob("*"))) == before


def test_reading_makes_no_store(store):
    assert store.versions() == store.history() == store.verify() == [] and not store.path.exists()


def test_damage_is_found_and_never_made_live(store, models):
    paths = [store._file_of(store.add(models[name], "churn")) for name in ("churn", "other", "value")]
    store.promote("churn:1")
    store.promote("churn:3")
    paths[0].write_bytes(paths[2].read_bytes())
    paths[1].unlink()
    first, second = store.verify()
    assert "churn:1 is damaged" in first and "has changed" in first and "is gone" in second
    for act in (lambda: store.promote("churn:2"), lambda: store.rollback("churn")):
        with pytest.raises(ff.InputError, match="is damaged"):
            act()
    assert live(store) == [3]
    (store.path / "store.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(ff.InputError, match="restore it from a backup"):
        store.versions()
    (store.path / "store.sqlite").unlink()
    assert "is gone" in store.verify()[0]


@contextmanager
def files_of_at_most(n_bytes):
    """Writes past the limit fail as they do on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_loses_nothing(store, models):
    store.promote(store.add(models["churn"], "churn"))
    store.add(models["other"], "churn")
    before = store.versions(), sorted(store.path.rglob("*"))
    for n_bytes in (0, 5000):
        for act in (lambda: store.add(models["value"], "churn"), lambda: store.promote("churn:2")):
            with pytest.raises(ff.InputError, match="cannot write"), files_of_at_most(n_bytes):
                act()
    assert (store.versions(), sorted(store.path.rglob("*"))) == before and store.verify() == []


def test_kills_and_four_writers_at_once_lose_nothing_acknowledged(tmp_path):
    line = [sys.executable, "-m", "benchmarks.store", "--kills", "40", "--folder", tmp_path]
    result = subprocess.run(line, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(ff.Store(tmp_path / "store").versions()) > 10


def test_a_migration_runs_once_and_whole_and_a_newer_schema_is_refused(store, models):
    store.add(models["other"], "churn")
    path, added = store.path / "store.sqlite", "ALTER TABLE versions ADD note TEXT DEFAULT 'none'"
    with pytest.raises(ff.InputError), Database(path, [*MIGRATIONS, [added, "no statement"]]).reading():
        pass
    assert len(store.versions()) == 1
    for _ in range(2):
        with Database(path, [*MIGRATIONS, [added]]).reading() as index:
            assert index.execute("SELECT version, note FROM versions").fetchall() == [(1, "none")]
    with pytest.raises(ff.InputError, match="needs a newer fivefold"):
        store.versions()


@pytest.mark.parametrize(("name", "migrations"), [("store.sqlite", MIGRATIONS), ("predictions.sqlite", LOG_MIGRATIONS)])
def test_every_version_of_each_schema_has_a_kept_store(tmp_path, name, migrations):
    versions = set()
    for kept in KEPT_STORES:
        with closing(sqlite3.connect(shutil.copy(kept / name, tmp_path))) as database:
            versions.update(database.execute("PRAGMA user_version").fetchone())
    assert versions == set(range(1, len(migrations) + 1)), "run: python tests/deploy/fixtures/make.py"


@pytest.mark.parametrize("kept", KEPT_STORES, ids=lambda path: path.name)
def test_a_kept_store_opens_whole(tmp_path, kept, command):
    shutil.copytree(kept, folder := tmp_path / "store")
    expected, store = json.loads((folder / "expected.json").read_text()), ff.Store(folder)
    assert store.verify() == [] and store.history() == expected["history"]
    assert store.load("line").predict(expected["rows"]) == pytest.approx(expected["predictions"])
    logged = command(f"monitor line --store {folder} --json")[1]
    assert (logged["rows"], logged["performance"]["rows"]) == (3, 2)
    assert (live(store, "line"), store.rollback("line").version) == ([2], 1)


@pytest.mark.parametrize("name", ["हिन्दी", "ลูกค้า", "cafe\u0301"])
def test_a_name_may_be_in_a_script_with_combining_marks(store, models, command, name):
    assert name_for(f"data/{name} (2).csv") == f"{name}-2"
    store.add(models["other"], name)
    assert command(f"models promote {name}:1")[:2] == (0, f"{name}:1 is live\n")


@pytest.mark.parametrize("folder", ["file", "file/store", "long" * 100])
@pytest.mark.parametrize("action", ["list", "history", "verify", "promote churn:1"])
def test_a_store_out_of_reach_does_not_pass_for_an_empty_one(store, command, folder, action):
    Path("file").touch()
    status, out, err = command(f"models {action} --store {folder}")
    assert (status, out) == (2, "") and "a store must be a folder" in err


def test_a_store_takes_any_path_and_nothing_else(store):
    assert ff.Store("~no-such-user").path == Path("~no-such-user").absolute()
    with pytest.raises(ff.InputError, match="the path of a folder"):
        ff.Store(5)
