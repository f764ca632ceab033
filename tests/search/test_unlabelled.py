import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_moons

import fivefold as ff
from fivefold.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

X, SIDES = make_moons(600, noise=0.06, random_state=0)
LABELS = ["上下"[side] if row < 40 else None for row, side in enumerate(SIDES)]
TABLE = pl.DataFrame({"id": [f"{row:04}" for row in range(600)], "a": X[:, 0], "b": X[:, 1], "y": LABELS})


@pytest.fixture
def fits(monkeypatch):
    """The target of each fit of label spreading."""
    seen, fit = [], ff.LabelSpreading.fit
    monkeypatch.setattr(ff.LabelSpreading, "fit", lambda self, X, y: seen.append(y) or fit(self, X, y))
    return seen


def test_the_command_says_that_the_rows_helped_and_which_to_label(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("t.csv")
    command = "train t.csv --target y --semi-supervised --models logistic,label-spreading --trials 2 --out m.ffm"
    assert main([*command.split(), "--to-label", "next.csv", "--report", "r.html", "--json"]) == 0
    out, err = capsys.readouterr()
    assert err.count("Read 't.csv'") == 1
    result = json.loads(out)
    found = result["semi_supervised"]
    assert (result["rows"], found["unlabelled"], found["helped"], found["with"]["name"]) == (
        40,
        560,
        True,
        "label-spreading",
    )
    assert found == ff.load("m.ffm").semi_supervised and not any("left out" in one for one in result["warnings"])
    assert "560 unlabelled rows helped" in (tmp_path / "r.html").read_text()
    rows = pl.read_csv("next.csv", schema_overrides={"id": pl.String})
    assert rows.columns == ["row", *TABLE.columns, "prediction", "runner_up", "margin"] and len(rows) == 100
    assert rows["row"].min() > 40 and rows["id"].to_list() == [f"{row - 1:04}" for row in rows["row"]]
    assert main(command.split()) == 0 and "560 unlabelled rows helped" in capsys.readouterr().out


def test_noise_is_not_said_to_help():
    noise = {f"n{at}": column for at, column in enumerate(np.random.default_rng(0).normal(size=(20, 600)))}
    table = pl.DataFrame(noise | {"y": [bool(x > 0) if row < 150 else None for row, x in enumerate(noise["n0"])]})
    found = ff.train(table, "y", semi_supervised=True, models="logistic,label-spreading", trials=4).semi_supervised
    assert (found["helped"], found["clear"]) == (False, True)


def test_held_out_rows_are_never_among_the_unlabelled(fits):
    model = ff.train(TABLE, "y", models="label-spreading", trials=1)
    assert {int((y < 0).sum()) for y in fits} == {560} and max((y >= 0).sum() for y in fits[:5]) <= 26
    assert model.semi_supervised["helped"] is None


def test_the_unlabelled_rows_of_a_held_out_group_are_held_out_too(fits):
    ff.train(TABLE.with_columns(who=np.arange(600) % 20), "y", group="who", models="label-spreading", trials=1)
    assert all((y < 0).sum() == 14 * (y >= 0).sum() for y in fits) and len(fits[0]) < 600 == len(fits[-1])


def test_without_the_option_nothing_changes():
    model = ff.train(TABLE, "y", trials=3, folds=2)
    assert model.semi_supervised is None and any("560 of 600 rows are empty" in one for one in model.warnings)


def test_text_and_categories_are_encoded_for_every_learner():
    table = TABLE.with_columns(shop=pl.Series([f"s{row % 50}" for row in range(600)]))
    table = table.with_columns(
        note=pl.Series([f"{'好坏'[side]} said visitor {row} at the desk" for row, side in enumerate(SIDES)])
    )
    model = ff.train(table, "y", semi_supervised=True, trials=10, folds=2)
    assert {"label-spreading", "self-training", "pretrained"} <= {row["name"] for row in model.leaderboard}
    assert not any(row["error"] for row in model.leaderboard)
    assert ff.explain(model, table[:2]).contributions.shape[0] == 2


def test_the_rows_to_label_are_the_least_sure_and_differ():
    model = ff.train(TABLE, "y", models="logistic", trials=1)
    margins = np.abs(np.subtract(*model.predict_proba(TABLE).T))
    chosen = model.rows_to_label(pl.concat([TABLE, TABLE[40:]]), 5)
    assert chosen["row"].to_list() == (41 + np.argsort(margins[40:])[:5]).tolist()
    assert len(model.rows_to_label(TABLE.drop("y"), 1000)) == 600 and model.rows_to_label(TABLE[:40]).is_empty()


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (TABLE[:40], {}, "every row has"),
        (TABLE.with_columns(y=pl.when(pl.col("y").is_not_null()).then("a")), {}, "is for classes"),
        (TABLE, {"weight": "a"}, "--weight"),
        (TABLE, {"exportable": True}, "--exportable"),
    ],
)
def test_what_cannot_work_is_refused(table, options, words):
    with pytest.raises(ff.InputError, match=words):
        ff.train(table, "y", semi_supervised=True, trials=1, **options)


def test_numbered_labels_are_classes_however_few():
    def with_labels(count):
        return TABLE.with_columns(y=pl.Series([row % 12 if row < count else None for row in range(600)]))

    assert ff.train(with_labels(24), "y", semi_supervised=True, trials=1).classes_.tolist() == list(range(12))
    with pytest.raises(ff.InputError, match="label two rows or more of each class"):
        ff.train(with_labels(12), "y", semi_supervised=True, trials=1)
