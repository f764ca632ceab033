import asyncio
import gzip
import io
import json
import logging
import struct
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import numpy as np
import polars as pl
import pytest
import tritonclient.http as triton
from numpy.testing import assert_allclose

import fivefold as ff
from fivefold.deploy.locating import Located
from fivefold.deploy.server import bodies
from fivefold.deploy.server.app import make_app
from fivefold.deploy.server.served import Served
from fivefold.deploy.server.settings import MOST_BODY_BYTES, Settings

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


@pytest.fixture
def row(customers):
    return customers(1).row(0, named=True) | {"shop": "shop 1"}


def through_triton(server, name, rows, **options):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready(name, "1")
        inputs = []
        for tensor in client.get_model_metadata(name)["inputs"]:
            column = rows[tensor["name"]]
            values = column.fill_null("").to_numpy() if tensor["datatype"] == "BYTES" else column.cast(float).to_numpy()
            inputs.append(triton.InferInput(tensor["name"], [len(rows), 1], tensor["datatype"]))
            inputs[-1].set_data_from_numpy(values[:, None], **options)
        return client.infer(name, inputs)


@pytest.mark.parametrize("name", ["churn", "value", "grade"])
def test_every_door_gives_the_same_numbers(server, models, customers, command, tmp_path, name):
    model, rows, is_number = models[name], customers(300, 1), name == "value"
    rows = rows.with_columns(pl.when(pl.int_range(300) != 2).then(pl.col("plan").replace("plus", "new")))
    labels, figures = model.predict(rows), model.predict_interval(rows) if is_number else model.predict_proba(rows)

    def check(predictions, others):
        assert list(predictions) == (pytest.approx(labels, rel=1e-12) if is_number else labels.tolist())
        assert_allclose(others, figures, rtol=1e-12)

    rows.write_csv(path := tmp_path / "rows.csv")
    url, csv, records = f"/models/{name}/predict", {"content-type": "text/csv"}, rows.to_dicts()
    as_csv = server.post(url, content=path.read_bytes(), headers=csv | {"accept": "text/csv"}).text
    for text in (as_csv, command(f"predict {name} {path} --store {server.store.path}")[1]):
        table = pl.read_csv(io.StringIO(text)).drop("id", strict=False)
        check(table["prediction"], table.drop("prediction"))
    with ThreadPoolExecutor(8) as pool:
        singly = [answer["predictions"][0] for answer in pool.map(lambda one: server.predict(name, [one]), records)]
    in_gbk = server.post(url, content=rows.write_csv().encode("gbk"), headers={"content-type": "text/csv; charset=gbk"})
    for found in (server.predict(name, records)["predictions"], in_gbk.json()["predictions"], singly):
        others = [[one["lower"], one["upper"]] if is_number else list(one["probabilities"].values()) for one in found]
        check([one["prediction"] for one in found], others)
        assert len({one["id"] for one in found}) == 300
    for options in ({}, {"binary_data": False}):
        output = through_triton(server, name, rows, **options).as_numpy
        others = np.c_[output("lower"), output("upper")] if is_number else output("probabilities")
        check([it.decode() if isinstance(it, bytes) else it for it in output("prediction").tolist()], others)


def test_the_quick_way_reads_a_cell_as_the_usual_way_does(models, row, tmp_path):
    ff.save(models["churn"], tmp_path / "a.ffm")
    served, n_quick = Served(found := Located(str(tmp_path / "a.ffm")), found.load()), 0
    numbers = [0, 1, 1.0, True, False, 7, -0.5, 2**70, 1e308, float("nan"), float("inf"), None]
    texts = ["7", "1.234", "1.25", "1e3", "1e999", " 4", "", "NA", "yes", "Y", "plus", "PLUS ", "CN", "１２", "12%"]
    dates = ["2021-02-03", "2021-02-30", "2021-02-03T04:05:06", "2021-02-03 23:59:60", "2021-02-03T04:05:06Z"]
    for name, value in [(name, value) for name in row for value in numbers + texts + dates] * 2:
        quick = served.quick_rows.read([changed := row | {name: value}])
        try:
            usual = bodies.batch_of_rows(served, [changed])
        except ff.InputError:
            assert quick is None
            continue
        served.quick_rows.learn(changed, usual.cells[0])
        if quick is not None:
            n_quick += 1
            assert np.array_equal(quick, usual.cells, equal_nan=True) and not usual.warnings, (name, value)
    assert n_quick > 300


def test_a_new_category_a_null_and_no_rows_get_answers(server, row):
    less = {name: value for name, value in row.items() if name != "age"}
    answer = server.predict("churn", [row, row | {"plan": "gold"}, dict.fromkeys(row), less])
    assert (answer["model"], answer["version"]) == ("churn", 1)
    assert [one["warnings"] for one in answer["predictions"]] == [
        [],
        ["column 'plan': 'gold' was not seen in training, and counts as missing"],
        [],
        ["column 'age' is not in this row, and counts as missing"],
    ]
    assert server.predict("churn", [])["predictions"] == server.predict("value", [])["predictions"] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("age", "old"),
        ("age", [1]),
        ("plan", {}),
        ("age", 10**400),
        ("joined", "soon"),
        ("plan", "\ud800"),
    ],
    ids=["word", "list", "object", "huge", "date", "surrogate"],
)
def test_a_bad_value_is_named_by_row_and_column(server, row, name, value):
    response = server.post("/models/value/predict", content=json.dumps({"rows": [row, row | {name: value}]}))
    assert response.status_code == 422 and f"column {name!r}, row 2" in response.json()["error"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "message"),
    [
        (b"", {}, 400, "not JSON"),
        (b'{"rows": [', {}, 400, "not JSON"),
        (b"[" * 100_000, {}, 400, "nested too deeply"),
        (b'{"rows": "rows.csv"}', {}, 422, "a list of objects"),
        (b'{"rows": ["iris"]}', {}, 422, "row 1 must be an object"),
        (b'{"rows": [{"agee": 1}]}', {}, 422, "'age'"),
        (b'{"rows": [' + b"{}," * 100_000 + b"{}]}", {}, 413, "the limit is 100,000"),
        (b"age\n" + b"1\n" * 100_001, {}, 413, "the limit is 100,000"),
        (b"iris", {"content-type": "text/csv"}, 422, "not in the data"),
        (b"age\n1", {"content-type": "text/csv; charset=none"}, 422, "no encoding 'none'"),
        (gzip.compress(b"age\n" * 1000, mtime=0), {"content-type": "text/csv"}, 422, ""),
        (b"{}", {"content-encoding": "gzip"}, 415, "does not unpack"),
    ],
)
def test_a_bad_body_gets_a_reason(server, body, headers, status, message):
    response = server.post("/models/churn/predict", content=body, headers=headers)
    assert response.status_code == status and message in response.json()["error"]


def test_a_huge_value_gets_the_answer_that_python_gives(server, models, row):
    rows = [row | {"share": 1.7e308}]
    (answer,) = server.predict("grade", rows)["predictions"]
    assert list(answer["probabilities"].values()) == pytest.approx(models["grade"].predict_proba(rows)[0])


def test_a_row_that_overflows_fails_alone_among_those_that_arrive_together(server, row, monkeypatch):
    monkeypatch.setattr(Settings, "inherited", lambda: Settings(["grade"], str(server.store.path), 1, 0))
    monkeypatch.setattr(logging.getLogger("fivefold"), "handlers", [logging.NullHandler()])
    app, sizes = make_app(), []

    def predict(_served, inputs, _n_threads):
        sizes.append(len(inputs))
        return np.where(inputs.X[:, :3] > 1e200, np.inf, inputs.X[:, :3])

    async def ask(age):
        sent, body = [], json.dumps({"rows": [row | {"age": age}]}).encode()
        scope = {"type": "http", "method": "POST", "path": "/models/grade/predict", "headers": [], "query_string": b""}
        await app(
            scope, AsyncMock(return_value={"type": "http.request", "body": body}), AsyncMock(side_effect=sent.append)
        )
        return json.loads(sent[-1]["body"])

    async def ask_in_rounds():
        return [await asyncio.gather(*map(ask, ages)) for ages in ([1], [20, 40], [30, 1e250, 50])]

    monkeypatch.setattr(Served, "predict", predict)
    with ThreadPoolExecutor(1) as pool:  # Playwright may hold this thread's event loop
        _, together, (first, refusal, last) = pool.submit(asyncio.run, ask_in_rounds()).result()
    assert [one["predictions"][0]["probabilities"]["0"] for one in (*together, first, last)] == [20, 40, 30, 50]
    assert sizes == [1, 2, 3, 1, 1, 1] and "column 'age', row 1: the value is too large" in refusal["error"]


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length(server):
    pieces = [b" " * 2**20] * (MOST_BODY_BYTES // 2**20 + 1)
    for content in (b"".join(pieces), iter(pieces)):
        assert server.post("/models/churn/predict", content=content).status_code == 413


def test_unknown_routes_models_and_versions(server):
    for path in ("/nothing", "/models/absent/monitor", "/v2/models/absent/ready", "/v2/models/churn/versions/2"):
        assert (response := server.get(path)).status_code == 404 and response.json()["error"]
    assert server.get("/models/churn/predict").status_code == 405


def test_a_label_that_a_spreadsheet_would_run_stays_text(server):
    rows = [{"age": 90, server.odd: server.odd}]
    assert server.predict("客户", rows)["predictions"][0]["prediction"] == "=2%</script>"
    assert (
        ",'=2%</script>,"
        in server.post("/models/客户/predict", json={"rows": rows}, headers={"accept": "text/csv"}).text
    )


@pytest.mark.parametrize(
    ("tensor", "tail", "message"),
    [
        ({"datatype": "FP64", "shape": [2], "parameters": {"binary_data_size": 8}}, bytes(8), "not 2 of FP64"),
        ({"datatype": "FP64", "shape": [1], "parameters": {"binary_data_size": 8}}, bytes(7), "7 bytes are left"),
        ({"datatype": "FP64", "shape": [1], "parameters": {"binary_data_size": 8}}, bytes(9), "belong to no input"),
        (
            {"datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": 5}},
            struct.pack("<Ib", 9, 0),
            "1 texts",
        ),
        ({"datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": 5}}, b"\1\0\0\0\xff", "row 1"),
        ({"datatype": "BYTES", "shape": [10**12], "parameters": {"binary_data_size": 0}}, b"", "the limit is"),
        ({"datatype": "FP64", "shape": [-1], "data": []}, b"", "must have data"),
        ({"datatype": "FP64", "shape": [1, 2], "data": [1, 2]}, b"", "is one column"),
        ({"datatype": "FP128", "shape": [1], "data": [1]}, b"", "needs a datatype"),
        ({"datatype": "FP64", "shape": [1], "data": [1]}, b"", "not in the data"),
    ],
)
def test_a_bad_tensor_gets_a_reason(server, tensor, tail, message):
    header = json.dumps({"inputs": [{"name": "age", **tensor}]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(header))}
    response = server.post("/v2/models/churn/infer", content=header + tail, headers=headers)
    assert response.is_client_error and message in response.json()["error"]


def test_tensors_in_json_with_chosen_outputs(server, row):
    inputs = [{"name": name, "datatype": "BYTES", "shape": [1], "data": [str(value)]} for name, value in row.items()]
    asked = {"id": "mine", "inputs": inputs, "outputs": [{"name": "id"}, {"name": "prediction"}]}
    answer = server.post("/v2/models/grade/versions/1/infer", json=asked).json()
    assert (answer["id"], answer["model_version"], answer["outputs"][0]["name"]) == ("mine", "1", "id")
    expected = server.predict("grade", [row])["predictions"][0]["prediction"]
    assert answer["outputs"][1] == {"name": "prediction", "datatype": "INT64", "shape": [1], "data": [expected]}


def test_a_csv_answer_gives_its_warnings_in_a_header(server, customers):
    (row,) = customers(1).to_dicts()
    for rows, count in (([row | {"plan": "黄金"}], 1), ([row], 0)):
        headers = server.post("/models/churn/predict", json={"rows": rows}, headers={"accept": "text/csv"}).headers
        said = json.loads(headers.get("fivefold-warnings", "[]"))
        assert said == server.predict("churn", rows)["warnings"] and len(said) == count


def test_json_is_known_after_a_byte_order_mark(server, customers):
    body = json.dumps({"rows": customers(2).to_dicts()}).encode("utf-8-sig")
    assert len(server.post("/models/churn/predict", content=body).json()["predictions"]) == 2
