import json
import re
import resource
import select
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import fivefold as ff
from fivefold.deploy.server.settings import LARGEST_UNCOUNTED_BODY, MOST_LARGE_REQUESTS

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


def eventually(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def test_promotions_drop_nothing_and_a_version_that_fails_leaves_the_old_one(serve, store, models, customers):
    row, stop, by_version = customers(1).to_dicts(), threading.Event(), {1: "churn", 2: "other"}
    for name in ("churn", "other", "value"):
        store.add(models[name], "m")
    store.promote("m:1")

    def ask_until_stopped():
        answers = []
        while not stop.is_set():
            answers.append(server.predict("m", row))
        return {(one["version"], one["predictions"][0]["probabilities"]["left"]) for one in answers}

    with serve(store.path) as server, ThreadPoolExecutor(3) as pool:
        asking = [pool.submit(ask_until_stopped) for _ in range(3)]
        try:
            for act in (lambda: store.promote("m:2"), lambda: store.rollback("m")) * 2:
                eventually(lambda live=act(): server.predict("m", row)["version"] == live.version)  # noqa: B008
            store._file_of(store.find("m:3")).write_bytes(b"damaged")
            with store._index.writing() as index:
                index.execute("INSERT INTO promotions VALUES (NULL, 'm', 3)")
            eventually(lambda: "m:3 is damaged" in server.get("/models").text)
            assert "A version failed to load" in server.get("/").text
            store.add(models["value"], "new")
            eventually(lambda: server.get("/v2/models/new/ready").is_success)
            store.remove("new:1")
            eventually(lambda: server.get("/v2/models/new/ready").status_code == 404)
        finally:
            stop.set()
        seen = set().union(*(future.result() for future in asking))
    assert {version for version, _ in seen} == {1, 2}
    assert all(p == pytest.approx(models[by_version[version]].predict_proba(row)[0, 0]) for version, p in seen)


def test_sigterm_finishes_the_request_in_hand_and_writes_the_log(serve, store, models, customers, command):
    ff.save(models["churn"], "我的 model.ffm")
    body = json.dumps({"rows": customers(60, 1).to_dicts()}).encode()
    with serve(store.path, "我的 model.ffm") as server, socket.create_connection(("127.0.0.1", server.port)) as client:
        assert server.get("/models").json()["models"][0].items() >= {"name": "我的-model", "version": None}.items()
        path = server.build_request("POST", "/models/我的-model/predict").url.raw_path
        client.sendall(b"POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n" % path)
        client.sendall(b"Content-Length: %d\r\n\r\n" % len(body))
        assert b" 100 " in client.recv(100)
        server.process.terminate()

        def is_closed():
            with socket.socket() as other:
                return other.connect_ex(("127.0.0.1", server.port)) != 0

        eventually(is_closed)
        client.sendall(body)
        answer = json.loads(client.makefile("rb").read().partition(b"\r\n\r\n")[2])["predictions"]
        server.process.wait(60)
    Path("我的 model.ffm").rename("我的-model.ffm")
    Path("labels.csv").write_text("id,churn\nunknown,left\n" + "".join(f"{one['id']},left\n" for one in answer[:40]))
    result = command("monitor 我的-model.ffm --labels labels.csv --json")[1]
    assert (result["rows"], result["performance"]["rows"]) == (60, 40) and "1 of 41 ids" in result["warnings"][0]


def test_two_workers_share_their_counts_and_their_log_behind_a_token(serve, store, models, customers):
    store.add(models["churn"], "m")
    with serve(store.path, "--workers", "2", FIVEFOLD_TOKEN="s3cret") as server:
        assert all(server.get(path).is_success for path in ("/health", "/v2/health/live", "/v2/health/ready"))
        for path in ("/", "/models", "/metrics", "/openapi.json", "/v2", "/v2/models/m/ready", "/nothing"):
            for value in ("", "Bearer s3cre", "Bearer s3crets", "s3cret", "Basic !", "Basic czNjcmV0"):
                assert server.get(path, headers={"authorization": value}).status_code == 401
        assert server.post("/models/m/predict", json={"rows": []}).status_code == 401
        assert server.get("/", auth=("anyone", "s3cret"), headers={"host": "models.example"}).is_success
        assert server.post("/", auth=("", "s3cret"), headers={"origin": "http://other.example"}).status_code == 403
        server.headers.update({"authorization": "Bearer s3cret", "connection": "close"})
        ids = [server.predict("m", [row])["predictions"][0]["id"] for row in customers(30, 1).to_dicts()]
        joined = server.post("/models/m/labels", json={"labels": [{"id": one, "label": "left"} for one in ids]})
        assert joined.json() == {"joined": 30, "unknown": [], "warnings": []}
        assert 'fivefold_requests_total{model="m",status="200",version="1"} 30.0' in server.get("/metrics").text


def test_a_released_model_is_served_with_the_log_off(serve, store):
    paths = sorted(Path(__file__).parents[2].glob("model/fixtures/model-regression-*.ffm"))
    path, model = next((path, model) for path in paths if (model := ff.load(path))._intervals is None)
    row = dict.fromkeys(model._columns.names)
    with serve(store.path, path, "--no-log") as server:
        (answer,) = server.predict(path.stem, [row])["predictions"]
        assert answer["prediction"] == model.predict([row])[0] and "lower" not in answer
        assert server.post(f"/models/{path.stem}/labels", json={"labels": [{"id": "a", "label": 1}]}).status_code == 409
        assert len(server.get(f"/models/{path.stem}/monitor").json()["warnings"]) == 2
        assert all(server.get(page).is_success for page in ("/", "/metrics", "/openapi.json"))
    assert not store.path.exists()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "localhost:5", "origin": "http://localhost:5"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "127.0.0.1.other.example"}, 403),
        ({"host": "localhost:5", "origin": "http://localhost:6"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_without_a_token_a_foreign_host_or_origin_is_refused(server, headers, status):
    assert server.post("/models/churn/predict", json={"rows": []}, headers=headers).status_code == status


def test_a_port_in_use_gets_one_line(server, command):
    status, _, err = command(f"serve --port {server.port} --store {server.store.path}")
    assert status == 2 and "Address already in use; choose another" in err


def test_a_file_that_is_overwritten_goes_on_serving_as_it_was(serve, store, models, customers):
    ff.save(models["churn"], "m.ffm")
    rows = customers(3, 1)
    with serve(store.path, "m.ffm") as server:
        for content in (bytes(Path("m.ffm").stat().st_size), b""):
            Path("m.ffm").write_bytes(content)
            found = [one["probabilities"]["left"] for one in server.predict("m", rows.to_dicts())["predictions"]]
            assert found == pytest.approx(models["churn"].predict_proba(rows)[:, 0])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running server")
def test_a_full_disk_costs_rows_of_the_log_and_nothing_else(serve, store, models, customers):
    store.add(models["churn"], "m")
    rows = customers(500, 1).to_dicts()

    def allow_files_of(n_bytes):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (n_bytes, resource.RLIM_INFINITY))

    def lost():
        return float(re.search(r"^fivefold_log_lost_rows_total (.+)", server.get("/metrics").text, re.MULTILINE)[1])

    with serve(store.path) as server:
        for turn, n_bytes in enumerate((0, 40_000)):  # before there is a log, and in the middle of a write to it
            allow_files_of(n_bytes)
            assert len(server.predict("m", rows)["predictions"]) == 500
            eventually(lambda n_lost=500 * (turn + 1): lost() == n_lost)
            allow_files_of(resource.RLIM_INFINITY)
            server.predict("m", rows[:7])
            assert server.get("/models/m/monitor").json()["rows"] == 7 * (turn + 1)
    with closing(sqlite3.connect(store.path / "predictions.sqlite")) as log:
        assert log.execute("PRAGMA integrity_check").fetchall() == [("ok",)] and store.verify() == []


def test_the_dashboard_says_what_it_cannot_read_and_shows_the_rest(serve, store, models, customers):
    store.add(models["churn"], "m")
    with serve(store.path) as server:
        for name in ("predictions.sqlite", "store.sqlite"):
            (store.path / name).write_bytes(b"not a database" * 100)
        server.predict("m", customers(3).to_dicts())
        page = server.get("/").raise_for_status().text
        assert all(part in page for part in ("The log cannot be read", "The store cannot be read", " ms", "<form"))
        assert server.get("/?lang=zh").is_success and server.get("/models/m/monitor").status_code == 503


def test_large_bodies_past_the_limit_are_turned_away_until_there_is_room(server):
    body = b" " * (2 * LARGEST_UNCOUNTED_BODY) + b'{"rows": []}'
    start = b"POST /models/churn/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    with ExitStack() as stack:
        address = "127.0.0.1", server.port
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(MOST_LARGE_REQUESTS + 1)]
        for client in clients:
            client.sendall(start + body[:-1])
        (refused,) = select.select(clients, [], [], 60)[0]
        assert b" 429 " in refused.recv(100)
        assert server.predict("churn", [])["predictions"] == []
    eventually(lambda: server.post("/models/churn/predict", content=body).is_success)
