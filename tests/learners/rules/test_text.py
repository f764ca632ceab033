import re
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fivefold as ff

every_learner = pytest.mark.parametrize("learner", [ff.ID3Classifier, ff.C45Classifier, ff.RuleListClassifier])
LINE = re.compile(r"(?:(?:else )?if (.+) then|else|always) 等级 = (.) \(([\d,]+) rows?, (\d+)% right\)")


def holds(condition, row):
    """Read a printed condition as a person would."""
    if found := re.fullmatch(r"(.+) is (missing|present)", condition):
        return (row[found[1]] is None) == (found[2] == "missing")
    if found := re.fullmatch(r"(.+) = (.+)", condition):
        return row[found[1]] == found[2]
    low, name, sign, bound = re.fullmatch(r"(?:(\S+) < )?(.+) (<=|>) (\S+)", condition).groups()
    if row[name] is None:
        return False
    return row[name] > float(bound) if sign == ">" else float(low or "-inf") < row[name] <= float(bound)


@every_learner
@pytest.mark.parametrize("seed", range(3))
def test_following_the_text_gives_the_predictions_and_the_counts(learner, seed, mixed_table):
    X, y = mixed_table(seed, gaps=0 if learner is ff.C45Classifier else 0.1)  # C4.5 spreads a gap over several rules
    model = learner().fit(X, y)
    rules = [LINE.fullmatch(line).groups() for line in model.export_text().splitlines()]
    assert len(rules) == model.n_rules_ > 3
    applies = np.array(
        [
            [not rule[0] or all(holds(part, row) for part in rule[0].split(" and ")) for rule in rules]
            for row in X.to_dicts()
        ]
    )
    assert learner is ff.RuleListClassifier or (applies.sum(axis=1) == 1).all()
    deciding = applies.argmax(axis=1)
    assert [rules[number][1] for number in deciding] == model.predict(X).tolist()
    for number, (_, label, rows, percent) in enumerate(rules):
        is_right = y.to_numpy()[deciding == number] == label
        assert len(is_right) == int(rows)
        assert 100 * is_right.mean() == pytest.approx(int(percent), abs=1)


@every_learner
@pytest.mark.parametrize(
    ("rare", "common", "condition"),
    [
        (0.1, 0.2, "x <= 0.15"),
        (0.0, 1e-7, "x <= 5e-08"),
        (1.7e9, 1.7e9 + 1, "x <= 1700000000.5"),
        (1.7e9, 1.7e9 + 2**-10, f"x <= {1.7e9 + 2**-11}"),
        (-np.inf, 0.0, "x <= -inf"),
        (date(2024, 2, 28), date(2024, 3, 1), "x <= 2024-02-29 00:00:00"),
        ("a\nb", "c", r"x = 'a\nb'"),
    ],
)
def test_values_are_parted_and_shown_as_they_were_given(learner, rare, common, condition):
    table, y = pl.DataFrame({"x": [rare] * 10 + [common] * 20}), ["yes"] * 10 + ["no"] * 20
    model = learner().fit(table, y)
    assert model.score(table, y) == 1
    assert model.export_text().splitlines()[0] == f"if {condition} then class = yes (10 rows, 100% right)"


@every_learner
def test_gaps_are_named(learner):
    table = pd.DataFrame({"收入": [np.nan] * 20 + list(range(40))})
    text = learner().fit(table, pd.Series(["是"] * 20 + ["否"] * 40, name="违约")).export_text()
    assert "if 收入 is missing then 违约 = 是 (20 rows, 100% right)" in text


@every_learner
def test_names_and_limits(learner):
    X, y = np.arange(60)[:, None] // 20, np.arange(60) // 20
    assert str(learner()) == f"{learner.__name__}()"
    model = learner().fit(X, y)
    assert str(model) == f"{learner.__name__}()\n{model.export_text()}"
    assert model.export_text(feature_names=["年级"]) == model.export_text().replace("feature_0", "年级")
    assert model.export_text(max_rules=1).splitlines()[1:] == ["... and 2 more; export_text() gives them all"]
    for wrong in ({"feature_names": ["a", "b"]}, {"max_rules": 0}):
        with pytest.raises(ff.InputError, match=next(iter(wrong))):
            model.export_text(**wrong)


def test_a_rule_that_errs_is_never_shown_as_always_right():
    model = ff.ID3Classifier().fit(np.zeros((1000, 1)), np.arange(1000) > 0)
    assert model.export_text() == "always class = True (1,000 rows, 99% right)"


@every_learner
def test_a_loaded_model_prints_the_same(learner, mixed_table, tmp_path):
    model = learner().fit(*mixed_table(0))
    ff.save(model, tmp_path / "model.ffm")
    assert ff.load(tmp_path / "model.ffm").export_text() == model.export_text()


@every_learner
@pytest.mark.parametrize(
    ("low", "high"), [(0.1, 0.7), (1, 1 + 1e-13), (1 / 3, 2 / 7 + 1), (-4.1, -0.1), (1e-9 / 3, 1e-9)]
)
def test_a_value_on_a_printed_threshold_goes_where_the_text_says(learner, low, high):
    model = learner().fit([[low]] * 10 + [[high]] * 20, [0] * 10 + [1] * 20)
    threshold = float(re.match(r"if feature_0 <= (\S+) then class = 0", model.export_text())[1])
    assert model.predict([[low], [threshold], [np.nextafter(threshold, 9)], [high]]).tolist() == [0, 0, 1, 1]


@every_learner
@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, lambda cells: pd.DataFrame(cells, dtype="boolean")])
@pytest.mark.parametrize("gaps", [[], [None] * 5])
def test_true_and_false_are_shown_as_such(learner, make, gaps, tmp_path):
    table = make({"会员": [True] * 10 + [False] * 20 + gaps})
    ff.save(
        learner(**{"ask_if_missing": False} if learner is ff.C45Classifier else {}).fit(
            table, np.arange(len(table)) < 10
        ),
        tmp_path / "model.ffm",
    )
    assert "if 会员 = True then class = True" in ff.load(tmp_path / "model.ffm").export_text()
