"""Train, then predict rows that the command never saw, and judge the predictions without our own metrics."""

import json

import numpy as np
import pandas as pd
import pytest

from fivefold.cli import main

TABLES = [
    "adult", "ames", "bike_share", "california_housing", "diamonds", "eucalyptus",
    "letter", "mammography", "sms_spam", "soybean", "telco_churn", "titanic",
]  # fmt: skip


@pytest.fixture
def fivefold(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        status, printed = main(list(map(str, arguments))), capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("name", TABLES)
def test_the_model_beats_the_baseline_on_new_rows(fivefold, shared_data, tmp_path, name):
    about = next(
        entry for entry in json.loads((shared_data / "tables/index.json").read_text()) if entry["name"] == name
    )
    target = about["target"]
    table = pd.read_csv(shared_data / "tables" / about["file"], dtype=str, keep_default_na=False)
    new = table.sample(frac=0.25, random_state=0)
    known = table.drop(new.index)
    known.to_csv(tmp_path / "known.csv", index=False)
    new.drop(columns=target).to_csv(tmp_path / "new.csv", index=False)

    result = json.loads(fivefold("train", "known.csv", "--target", target, "--time", 4, "--json"))
    assert result["task"] == about["task"] and not any(row["error"] for row in result["leaderboard"])
    fivefold("predict", result["model"], "new.csv", "--out", "predicted.csv")

    predicted = pd.read_csv(tmp_path / "predicted.csv")
    if about["task"] == "regression":
        truth = new[target].to_numpy(float)
        loss = np.mean((predicted["prediction"] - truth) ** 2)
        baseline = np.mean((known[target].astype(float).mean() - truth) ** 2)
    else:
        loss = -np.mean([np.log(predicted.at[row, f"p_{label}"]) for row, label in enumerate(new[target])])
        baseline = -np.log(new[target].map(known[target].value_counts(normalize=True))).mean()
    assert len(predicted) == len(new) and loss < 0.9 * baseline


@pytest.mark.parametrize(
    ("name", "target", "metric", "least"), [("sms_spam", "type", "roc_auc", 0.99), ("bike_share", "count", "r2", 0.94)]
)
def test_text_and_dates_need_no_options(fivefold, shared_data, name, target, metric, least):
    data = shared_data / f"tables/{name}.csv.gz"
    options = "--trials", 1, "--folds", 2, "--out", "m.ffm", "--json"
    result = json.loads(fivefold("train", data, "--target", target, *options))
    assert result["test"][metric]["value"] >= least
