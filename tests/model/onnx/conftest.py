import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fivefold as ff

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before onnxruntime is imported


class Exported:
    """A model's graph in onnxruntime, fed by the names and types of its inputs alone."""

    def __init__(self, model):
        import onnx

        onnxruntime = pytest.importorskip("onnxruntime")

        from fivefold.model.onnx.whole import as_onnx

        self.model, self.graph = model, as_onnx(model)
        onnx.checker.check_model(self.graph, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(self.graph.SerializeToString(), options)
        self.types = {one.name: one.type for one in self.session.get_inputs()}

    def run(self, columns):
        def tensor(cells, kind):
            if kind == "tensor(string)":
                return np.array(["" if cell is None else str(cell) for cell in cells], object)
            return np.array(cells, np.float64)

        if isinstance(columns, np.ndarray):
            columns = {f"x{index}": column for index, column in enumerate(columns.T)}
        feed = {name: tensor(columns[name], kind).reshape(-1, 1) for name, kind in self.types.items()}
        return dict(zip((one.name for one in self.session.get_outputs()), self.session.run(None, feed), strict=True))

    def agrees_on(self, columns, tolerance=1e-9):
        outputs, model = self.run(columns), self.model
        with warnings.catch_warnings(action="ignore", category=ff.FivefoldWarning):
            if hasattr(model, "classes_"):
                assert outputs["prediction"].tolist() == model.predict(columns).tolist()
            else:
                assert_allclose(outputs["prediction"], model.predict(columns), tolerance, tolerance, strict=True)
            if hasattr(model, "classes_") and hasattr(model, "predict_proba"):
                assert_allclose(outputs["probabilities"], model.predict_proba(columns), 0, tolerance, strict=True)
            if "lower" in outputs:
                ends = np.column_stack([outputs["lower"], outputs["upper"]])
                assert_allclose(ends, model.predict_interval(columns), tolerance, tolerance)
        return outputs


@pytest.fixture(scope="session")
def exported():
    return Exported


@pytest.fixture(scope="session")
def train():
    def quietly(table, **options):
        with warnings.catch_warnings(action="ignore", category=ff.FivefoldWarning):
            return ff.train(table, "y", **{"trials": 1, "folds": 2} | options)

    return quietly


@pytest.fixture(scope="session")
def table():
    """Every kind of column that exports, with gaps."""
    random, n_rows = np.random.default_rng(0), 300

    def with_gaps(cells):
        return [None if random.random() < 0.08 else cell for cell in np.asarray(cells).tolist()]

    moments = np.datetime64("2019-01-01") + random.integers(0, 10**8, n_rows).astype("m8[s]")
    return {
        "a": with_gaps(random.normal(size=n_rows)),
        "年龄": random.integers(18, 80, n_rows).astype(float).tolist(),
        "colour": with_gaps(random.choice(["红", "Green", "blue", "dark red", "NA", "teal"], n_rows)),
        "shop": with_gaps([f"S{code}" for code in random.integers(0, 45, n_rows)]),
        "member": with_gaps(random.random(n_rows) < 0.4),
        "when": with_gaps(moments.astype(str)),
        "until": (moments + random.integers(0, 90, n_rows).astype("m8[D]")).astype("M8[D]").astype(str).tolist(),
    }


@pytest.fixture(scope="session")
def targets(table):
    value = np.nan_to_num(np.array(table["a"], float), nan=1) + np.random.default_rng(1).normal(0, 0.3, 300)
    value += [(colour in ("红", "teal", None)) for colour in table["colour"]]
    value += [int((shop or "S0")[1:]) % 3 / 2 for shop in table["shop"]]
    value += [int(day[5:7]) / 12 for day in table["until"]]
    return {
        "binary": np.where(value > 2, "是", "no").tolist(),
        "multiclass": (10 * np.digitize(value, [1, 2, 2.7])).tolist(),
        "regression": np.exp(value / 1.5).tolist(),
    }


@pytest.fixture(scope="session")
def rows(table):
    """Those of the table; then some that are empty, unseen, spelt otherwise or far away."""
    odd = {
        "a": [None, np.inf, -np.inf, 1e6, -1e300, 0.0],
        "年龄": [None, 1e9, -5.0, 40.5, 30.0, -0.0],
        "colour": [None, "", "purple", "GREEN", "blue ", "Dark Red"],
        "shop": [None, "S999", "s7", " S7", " ", "S44"],
        "member": [None, "yes", "NO", "1", "perhaps", "是"],
        "when": [None, "1900-02-28T23:59:59", "2400-02-29T00:00:00", "1969-12-31T23:59:59", "", "2020-12-31T12:00:00"],
        "until": [None, "2000-02-29", "2100-03-01", "1970-01-01", "2024-12-31", "2021-01-01"],
    }
    return {name: table[name] + odd[name] for name in table}
