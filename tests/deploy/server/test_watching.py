import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

import fivefold as ff
from fivefold.cli import main

CHROMIUM = shutil.which("chromium")
LAYOUT_FAULTS = (Path(__file__).parents[2] / "report/page/layout_faults.js").read_text()

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def test_the_route_the_command_the_metrics_and_the_dashboard_agree(server, models, customers, command):
    assert server.get("/models/watched/monitor").json().items() >= {"rows": 0, "drift": False}.items()
    rows = customers(500, 1).with_columns(pl.col("age") + 10, country=pl.lit("US"))
    answers = [server.predict("watched", part.to_dicts()) for part in (*rows[:20].iter_slices(1), rows[20:])]
    ids = [one["id"] for answer in answers for one in answer["predictions"]]
    assert server.post("/models/watched/predict", content=b"{").status_code == 400
    labels = pl.DataFrame({"id": ids, "label": rows["churn"]})
    assert server.post("/models/watched/labels", json={"labels": labels[:200].to_dicts()}).json()["joined"] == 200
    late = server.post("/models/watched/labels", content=labels[150:].write_csv() + "lost,left\n").json()
    assert (late["joined"], late["unknown"]) == (350, ["lost"])

    found, expected = server.get("/models/watched/monitor").json(), ff.monitor(models["churn"], rows)
    assert found == command(f"monitor watched --json --store {server.store.path}")[1]
    assert found["columns"] == expected["columns"] and found["predictions"] == pytest.approx(expected["predictions"])
    assert [column["name"] for column in found["columns"] if column["drifted"]] == ["age", "country"]
    assert found["performance"]["value"] == pytest.approx(expected["performance"]["value"])
    assert server.get("/models/watched/monitor?last=7").json()["rows"] == 7

    figures = {
        (
            sample.name.removeprefix("fivefold_"),
            *(sample.labels.get(key) for key in ("column", "metric", "status")),
        ): sample.value
        for family in text_string_to_metric_families(server.get("/metrics").text)
        for sample in family.samples
        if sample.labels.get("model") == "watched"
    }
    figures = {" ".join(filter(None, key)): value for key, value in figures.items()}
    counts = {"requests_total 200": 21, "requests_total 400": 1, "predictions_total": 500, "request_seconds_count": 22}
    assert figures.items() >= (counts | {"drift": 1, "column_drifted age": 1, "column_drifted plan": 0}).items()
    assert figures["column_distance age"] == found["columns"][0]["distance"]
    assert figures["live_score log_loss"] == found["performance"]["value"]
    page = server.get("/?model=watched").text
    shown = found["columns"][0]["reason"], f"{found['performance']['value']:.3f}", "2 / 10", "<span>22</span>"
    assert all(text in page for text in shown)


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("value", [{"id": "a", "label": 1}, {"id": "b", "label": "much"}], "column 'label', row 2"),
        ("churn", [{"id": "a", "churn": "gone"}], "the model's classes are"),
        ("churn", [{"id": None, "label": "left"}], "column 'id', row 1"),
        ("churn", [{"key": "a", "label": "left"}], "labels need 'id'"),
    ],
)
def test_bad_labels_get_a_reason(server, name, labels, message):
    response = server.post(f"/models/{name}/labels", json={"labels": labels})
    assert response.status_code == 422 and message in response.json()["error"]


@pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")
def test_the_dashboard_in_a_browser(server, customers):
    server.predict("客户", customers(200, 1).select("age", **{server.odd: "plan"}).to_dicts())
    with sync_playwright() as playwright:
        tab, events, base = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), [], str(server.base_url)
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: events.append(what))
        tab.on("request", lambda request: request.url.startswith(base) or events.append(request))
        tab.goto(base)
        tab.click("header >> text=客户")
        assert tab.inner_text("h1") == "客户:1" and "being served" in tab.inner_text("#versions")
        assert " ms" in tab.inner_text("#traffic") and "not seen in training" in tab.inner_text("#drift")
        tab.get_by_label("age").fill("old")
        tab.click("text=/^Predict$/")
        assert "column 'age', row 1: 'old' is not a number" in tab.inner_text("#try")
        tab.get_by_label("age").fill("50")
        tab.get_by_label(server.odd).fill(server.odd)
        tab.click("text=/^Predict$/")
        (answer,) = server.predict("客户", [{"age": 50, server.odd: server.odd}])["predictions"]
        shown = tab.inner_text("#try")
        assert f"Prediction: {answer['prediction']}" in shown and f"{answer['probabilities']['stayed']:.1%}" in shown
        for step in (lambda: None, lambda: tab.click("text=中文")):
            step()
            for width in (1280, 390):
                tab.set_viewport_size({"width": width, "height": 900})
                assert tab.evaluate(LAYOUT_FAULTS) == []
        assert tab.inner_text("#try h2") == "试一试" and events == [] and tab.locator("img").count() == 0


def test_schemathesis_finds_no_server_error_and_no_answer_unlike_the_description(serve, store, models):
    store.add(models["churn"], "churn")
    for command in ("anomalies", "baskets"):
        assert main([command, "iris", "--name", command, "--store", str(store.path)]) == 0
    with serve(store.path) as server:
        checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        options = (
            f"run {server.base_url}/openapi.json --checks {checks} --max-examples 20 --seed 0 --phases examples,fuzzing"
        )
        result = subprocess.run(
            [Path(sys.executable).with_name("schemathesis"), *options.split()], capture_output=True, text=True
        )
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout[-4000:]


def test_a_day_without_labels_is_no_error(server):
    for body in (b'{"labels": []}', b"id,label\n"):
        assert server.post("/models/churn/labels", content=body).json() == {"joined": 0, "unknown": [], "warnings": []}
    assert server.post("/models/churn/labels", json={"labels": [{}]}).status_code == 422


def test_labels_may_be_written_as_the_target_was(serve, tmp_path):
    rows = pl.DataFrame({"size": [n / 2 for n in range(200)], "rent": [f"{900 + n}元/月" for n in range(200)]})
    ff.Store(tmp_path).add(ff.train(rows, "rent", trials=1, models="ridge", folds=2), "rent")
    with serve(tmp_path) as server:
        ids = [one["id"] for one in server.predict("rent", rows.to_dicts())["predictions"]]
        labels = pl.DataFrame({"id": ids, "label": rows["rent"]})
        assert server.post("/models/rent/labels", json={"labels": labels[:50].to_dicts()}).json()["joined"] == 50
        assert server.post("/models/rent/labels", content=labels[50:].write_csv()).json()["joined"] == 150
        assert server.get("/models/rent/monitor").json()["performance"]["value"] < 5
