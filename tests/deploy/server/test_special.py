"""Models that learnt without labels, over HTTP."""

import io

import numpy as np
import polars as pl
import pytest
import tritonclient.http as triton

import fivefold as ff
from fivefold.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

OF_TABLES = ["cluster", "reduce", "density", "anomalies"]


@pytest.fixture(scope="module")
def special(tmp_path_factory, serve, customers):
    folder = tmp_path_factory.mktemp("special")
    customers(300).select("age", "plan").write_csv(folder / "rows.csv")
    (folder / "baskets.csv").write_text("牛奶,面包\n茶\n牛奶,面包,茶\n" * 9)
    for command in (*OF_TABLES, "baskets"):
        data = folder / ("rows.csv" if command in OF_TABLES else "baskets.csv")
        assert main([command, str(data), "--name", command, "--store", str(folder / "store")]) == 0
    with serve(folder / "store") as server:
        yield server


@pytest.mark.parametrize("name", OF_TABLES)
def test_json_csv_and_tensors_give_what_python_does(special, name):
    rows = pl.DataFrame({"plan": ["plus", "new"], "age": [30.0, 900.0]})
    model = special.store.load(name)
    expected, answer = model.answers(rows), special.predict(name, rows.to_dicts())
    assert [one["prediction"] for one in answer["predictions"]] == model.predict(rows).tolist()
    assert "not seen in training" in answer["warnings"][0] and special.predict(name, [])["predictions"] == []
    headers = {"content-type": "text/csv", "accept": "text/csv"}
    text = special.post(f"/models/{name}/predict", content=rows.write_csv(), headers=headers).content
    assert pl.read_csv(io.BytesIO(text)).drop("id").rows() == expected.rows()
    inputs = [
        triton.InferInput("age", [2], "FP64").set_data_from_numpy(rows["age"].to_numpy()),
        triton.InferInput("plan", [2], "BYTES").set_data_from_numpy(np.array(["plus", "new"], object)),
    ]
    result = triton.InferenceServerClient(f"127.0.0.1:{special.port}").infer(name, inputs)
    assert result.as_numpy(expected.columns[0]).tolist() == expected[:, 0].to_list()
    refusal = special.post(f"/models/{name}/predict", json={"rows": [{"age": 3}]})
    assert refusal.status_code == 422 and "'plan'" in refusal.json()["error"]


def test_baskets_as_lists_text_and_lines(special):
    answers = special.predict("baskets", [{"items": ["牛奶"]}, {"items": "茶，面包"}, {"items": []}, {"items": None}])
    assert [one["prediction"] for one in answers["predictions"]] == ["面包", "牛奶", None, None]
    lines = special.post("/models/baskets/predict", content="牛奶\n", headers={"content-type": "text/csv"}).json()
    assert lines["predictions"][0]["prediction"] == "面包"
    assert special.post("/models/baskets/predict", json={"rows": [{"items": [["a"]]}]}).status_code == 422


@pytest.mark.parametrize("name", [*OF_TABLES, "baskets"])
def test_the_other_routes(special, name):
    assert {"name": name, "task": name, "target": None}.items() <= next(
        one for one in special.get("/models").json()["models"] if one["name"] == name
    ).items()
    assert special.get(f"/models/{name}/monitor").status_code == 409
    assert all(special.get(path).status_code == 200 for path in ("/metrics", "/openapi.json", f"/v2/models/{name}"))
    page = special.post(f"/?model={name}", data={"c0": "牛奶" if name == "baskets" else "41"})
    assert page.status_code == 200 and "The answer" in page.text
    assert isinstance(special.store, ff.Store) and special.store.verify() == []


@pytest.fixture(scope="module")
def structured(tmp_path_factory, serve):
    store, random, quick = (
        ff.Store(tmp_path_factory.mktemp("structured")),
        np.random.default_rng(0),
        {"trials": 1, "folds": 2},
    )
    rows = [
        {"x": x, "q": at // 10, "y": int(x > 0), "z": 2 * x} for at, x in enumerate(random.normal(size=200).tolist())
    ]
    trees = [ff.Sentence(["看", word], ["VERB", "NOUN"], [0, 1], ["root", "obj"]) for word in "山水花鸟"]
    store.add(ff.train(rows, ["y", "z"], ignore="q", **quick), "vector")
    store.add(ff.train(rows, "y", task="ranking", group="q", ignore="z", **quick), "ranking")
    store.add(ff.train([("ax", "AE K S"), ("xa", "K S AE"), ("a", "AE")], task="transduction", **quick), "sounds")
    for task in ("tagging", "parsing"):
        store.add(ff.train(trees, task=task, **quick), task)
    with serve(store.path) as server:
        yield server


@pytest.mark.parametrize(
    ("name", "rows", "key", "expected"),
    [
        (
            "tagging",
            [{"tokens": ["看", "雨"]}, {"tokens": "看山"}, {"tokens": []}],
            "prediction",
            [["VERB", "NOUN"]] * 2 + [[]],
        ),
        ("parsing", [{"tokens": ["看", "雨"]}, {"tokens": ["看"]}], "prediction", [[0, 1], [0]]),
        ("sounds", [{"source": "axa"}, {"source": ""}], "prediction", ["AE K S AE", ""]),
        ("ranking", [{"x": -2, "q": "a"}, {"x": 2, "q": "a"}, {"x": -2, "q": "b"}], "rank", [2, 1, 1]),
        ("ranking", [{"x": -2}, {"x": 2}], "rank", [2, 1]),
        ("vector", [{"x": 1}], "prediction", [{"y": 1, "z": pytest.approx(2, abs=0.5)}]),
    ],
)
def test_structured_answers(structured, name, rows, key, expected):
    assert [one[key] for one in structured.predict(name, rows)["predictions"]] == expected
    as_csv = structured.post(f"/models/{name}/predict", json={"rows": rows}, headers={"accept": "text/csv"})
    assert len(pl.read_csv(as_csv.content)) == len(rows)
    assert structured.predict(name, [])["predictions"] == []
    assert all(
        structured.get(path).status_code == 200 for path in (f"/?model={name}", f"/v2/models/{name}", "/openapi.json")
    )
