import datetime
import json
import warnings

import numpy as np
import polars as pl
import pytest

import fivefold as ff
from fivefold.cli import main


def draw_customers(n_rows, seed=0):
    random = np.random.default_rng(seed)
    age, spend = random.normal(40, 12, n_rows).round(), random.lognormal(3, 1, n_rows).round(2)
    plan = random.choice(["basic", "plus", "高级"], n_rows, p=[0.6, 0.3, 0.1])
    score = (age - 40) / 8 + (plan == "basic") + random.normal(size=n_rows)
    days = random.integers(0, 1000, n_rows).tolist()
    return pl.DataFrame(
        {
            "age": age,
            "spend": pl.Series(np.where(random.random(n_rows) < 0.1, np.nan, spend)).fill_nan(None),
            "visits": random.poisson(2, n_rows),
            "share": random.random(n_rows),
            "plan": plan,
            "shop": [f"shop {number}" for number in np.minimum(random.zipf(1.5, n_rows), 5000)],
            "member": random.choice(["Yes", "No"], n_rows),
            "joined": [str(datetime.date(2020, 1, 1) + datetime.timedelta(day)) for day in days],
            "country": ["CN"] * n_rows,
            "rate": [7] * n_rows,
            "churn": np.where(score > 1, "left", "stayed"),
            "value": (100 + 10 * score).round(3),
            "grade": np.digitize(score, [0, 1.5]),
        }
    )


def trained(target, table, **options):
    others = [name for name in ("churn", "value", "grade") if name != target]
    with warnings.catch_warnings(action="ignore", category=ff.FivefoldWarning):
        return ff.train(table, target, ignore=others, **{"trials": 1, "folds": 2} | options)


@pytest.fixture(scope="session")
def customers():
    return draw_customers


@pytest.fixture(scope="session")
def models():
    table = draw_customers(2000)
    return {
        "churn": trained("churn", table, models="boosting", cost="fn=3"),
        "value": trained("value", table, models="ridge,boosting", trials=2),
        "grade": trained("grade", table, models="logistic"),
        "other": trained("churn", table, models="tree"),
    }


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("FIVEFOLD_STORE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    return ff.Store()


@pytest.fixture
def command(capsys):
    """Gives the status, the output (parsed, with --json) and the messages."""

    def run(line):
        capsys.readouterr()
        status, (out, err) = main(line.split()), capsys.readouterr()
        return status, json.loads(out) if "--json" in line and out else out, err

    return run
