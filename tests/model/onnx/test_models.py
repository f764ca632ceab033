"""A trained model's graph, from raw columns to labels."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fivefold.base import cells
from fivefold.data.features.calendar import PARTS, Calendar
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.supervised import Supervision
from fivefold.model.onnx.calendar import calendar_features
from fivefold.model.onnx.features import features_of
from fivefold.model.onnx.graph import Graph
from fivefold.model.onnx.iso_dates import seconds_of
from fivefold.model.predictors import Constant, Smoothed, Unskewed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def through_graph(write, matrix, width):
    """What the nodes that `write` adds make of a matrix."""
    onnxruntime = pytest.importorskip("onnxruntime")

    graph, feed = Graph([]), {f"x{index}": column[:, None] for index, column in enumerate(matrix.T)}
    X = graph.beside([graph.input(name, matrix.dtype, "") for name in feed])
    graph.output("result", write(graph, X), np.float64, width)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph.finished({}).SerializeToString(), options).run(None, feed)[0]


def read_dates(texts):
    return through_graph(lambda graph, X: seconds_of(graph, X, "day"), np.array([texts], object).T, 1)[:, 0]


@pytest.fixture(scope="module")
def linear(table, targets, train):
    return train(table | {"y": targets["multiclass"]}, models="logistic")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_an_exportable_blend_in_any_batch(task, table, targets, rows, train, exported):
    model = train(table | {"y": targets[task]}, trials=8, exportable=True)
    assert model.ensemble
    graph = exported(model)
    whole = graph.agrees_on(rows, 1e-4)
    assert list(whole) == (
        ["prediction", "lower", "upper"] if task == "regression" else ["prediction", "probabilities"]
    )
    for part in (slice(0, 1), slice(300, 301)):
        graph.agrees_on({name: column[part] for name, column in rows.items()}, 1e-4)
    assert all(len(output) == 0 for output in graph.run(dict.fromkeys(rows, ())).values())


@pytest.mark.parametrize("form", ["trees", "means", "dense", "ranks", "ramps", "codes", "counts"])
def test_each_form_of_the_features(form, linear, table, targets, rows):
    known, new = (linear._columns.read(linear._reader.read(columns)) for columns in (table, rows))
    y = np.array(targets["multiclass"]) // 10
    supervision = Supervision.of(y[:200], True, np.ones(200), list)
    encoding, _ = Encoding.learn(known[:200], linear._columns.schema.kinds, form, supervision)
    features = through_graph(lambda graph, X: features_of(graph, encoding, X), new.X, encoding.n_outputs)
    slack = 0 if form in ("trees", "means", "codes", "counts") else 1e-10  # a tree's features must be exact
    assert_allclose(features, encoding.apply(new), slack, slack)


def test_the_parts_of_dates_over_many_centuries():
    days = np.concatenate([np.arange(-800, 12_000), np.random.default_rng(0).integers(-700_000, 2_900_000, 9000)])
    seconds = np.concatenate([days * 86_400.0, days * 86_400.0 - 1e-3, days * 86_399.7, [np.nan]])[:, None]
    calendar = Calendar([(0, name) for name in PARTS], [])
    parts = through_graph(lambda graph, X: graph.beside(calendar_features(graph, calendar, X)), seconds, len(PARTS))
    assert_allclose(parts, np.column_stack(calendar.apply(seconds)), 0, 1e-10)


def test_dates_are_read_as_python_reads_them():
    texts = ["2024-02-29", "0001-01-01", "9999-12-31T23:59:59", "2024-01-31 08:30", "1969-12-31T23:59:59.25"]
    texts += ["2024-01-31T08:30:01.000123", "2024-01-31T08:30:01.123456789", "2024-01-31T08:30:00Z", "08:30:15"]
    texts += ["2024-01-31 08:30:00+08:00", "2024-01-31T23:30:00-03:30", "2024-01-31T08:30+01", "", " ", "NaT", "-"]
    assert_array_equal(read_dates(texts), [cells.as_seconds(text) for text in texts])
    assert read_dates(["100:00:01", "-1:30"]).tolist() == [360_001, -5400]


@pytest.mark.parametrize("text", ["31/01/2024", "2023-02-29", "2024-13-01", "2024-01-00", "2024-01-31T25:00", "soon"])
def test_what_is_no_date_stops_the_run(text):
    with pytest.raises(Exception, match="column 'day' takes a date such as"):
        read_dates(["2024-01-31", text])


def test_inputs_are_plain_and_the_file_lists_its_classes(linear, table, exported):
    graph = exported(linear)
    assert graph.types == {name: f"tensor({'double' if name in ('a', '年龄') else 'string'})" for name in table}
    assert all(one.shape == ["N", 1] for one in graph.session.get_inputs())
    assert json.loads(graph.session.get_modelmeta().custom_metadata_map["classes"]) == [0, 10, 20, 30]


def test_categories_that_are_numbers_or_codes(train, exported):
    size = np.resize([1, 2, 30, 0], 80)
    frame = pd.DataFrame({"size": pd.Categorical(size), "zip": np.resize(["01234", "00077", "90210"], 80)})
    graph = exported(train(frame.assign(y=size + np.arange(80) % 3 + 0.5), models="ridge"))
    assert graph.types == {"size": "tensor(double)", "zip": "tensor(string)"}
    graph.agrees_on({"size": [1, 30.0, 2.5, None, 4, -0.0], "zip": ["01234", "1234", "77.0", "", "5", "90210"]})


def test_a_file_that_spells_truths_as_words(tmp_path, train, exported):
    lines = [f"{('Yes', 'No', '?')[row % 3]},{row % 3 + row / 100}\n" for row in range(60)]
    (tmp_path / "a.csv").write_text("paid,y\n" + "".join(lines))
    graph = exported(train(tmp_path / "a.csv", models="ridge"))
    assert len(set(graph.agrees_on({"paid": ["Yes", "No", "?", "True", "n", "0", None]})["prediction"])) == 3


@pytest.mark.parametrize("labels", [[False, True], [3, 7], [0.5, 2.0], ["no", "是"]], ids=str)
def test_labels_keep_their_type(labels, train, exported):
    model = train(
        {"x": np.arange(40.0) % 7, "y": [labels[row % 7 > 3] for row in range(40)]}, task="binary", models="logistic"
    )
    predicted = exported(model).agrees_on({"x": [0, 6]})["prediction"].tolist()
    assert predicted == labels and type(predicted[0]) is type(labels[0])


@pytest.mark.parametrize("positive", ["是", "no"])
def test_the_threshold_decides(positive, table, targets, rows, train, exported):
    model = train(table | {"y": targets["binary"]}, models="logistic", cost="fn=20", positive=positive)
    outputs = exported(model).agrees_on(rows)
    assert (outputs["prediction"] != model.classes_[outputs["probabilities"].argmax(axis=1)]).any()
    on_the_threshold = replace(model, threshold=0.5, _predictor=Constant(len(table), np.array([0.5, 0.5])))
    assert set(exported(on_the_threshold).agrees_on(rows)["prediction"]) == {positive}


def test_a_class_that_a_learner_never_saw(linear, rows, exported):
    inner = linear._predictor.learner.learner
    fewer = replace(inner, slopes=inner.slopes[:3], intercepts=inner.intercepts[:3])
    learner = Smoothed(fewer, np.array([True, False, True, True]), 50, 1.7)
    exported(replace(linear, _predictor=replace(linear._predictor, learner=learner))).agrees_on(rows)


@pytest.mark.parametrize("transform", ["log", "sqrt"])
def test_a_transformed_target(transform, table, targets, rows, train, exported):
    model = train(table | {"y": targets["regression"]}, models="lasso")
    learner = Unskewed(model._predictor.learner, transform, 0.3, 0.5, 4.0, 1.1)
    exported(replace(model, _predictor=replace(model._predictor, learner=learner))).agrees_on(rows)


def test_columns_named_like_outputs_or_inner_values(train, exported):
    names = ["prediction", "input_prediction", "probabilities", "lower", "_1", "_7", "cost $5"]
    columns = dict(zip(names, np.random.default_rng(0).normal(size=(7, 60)), strict=True))
    value = sum(columns.values())
    given = columns | {"input_input_prediction": columns["prediction"], "input_probabilities": columns["probabilities"]}
    graph = exported(model := train(columns | {"y": value > 0}, models="logistic"))
    assert_allclose(graph.run(given)["probabilities"], model.predict_proba(columns))
    graph = exported(model := train(columns | {"y": value}, models="ridge"))
    assert list(graph.types) == ["input_input_prediction", *names[1:]]
    assert_allclose(graph.run(given)["prediction_upper"], model.predict_interval(columns)[:, 1])
