import gzip
import json
import signal
import socket
import time

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import fivefold as ff
from fivefold.cli import main
from fivefold.data import part_samples, parts
from fivefold.data.formats.source import Request
from fivefold.data.options import DETECT
from fivefold.search.standings import Standings

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

random = np.random.default_rng(0)
x, city = random.normal(size=3000).round(3), np.sort(random.choice(["北京", "a,b", "two\nlines", "x"], 3000))
VALUE = (x + (city == "北京") + random.normal(size=3000) / 2).round(3)
TABLE = pl.DataFrame(
    {"id": [f"{row:05}" for row in range(3000)], "x": x, "城市": city, "y": np.where(VALUE > 0, "yes", "no")}
)
SEARCH = {"trials": 14, "folds": 3, "models": "logistic,tree,knn", "seed": 1}


def result(model):
    trials = [
        [trial[key] for key in ("name", "parameters", "score", "dropped", "weight")] for trial in model.leaderboard
    ]
    return trials, model.predict_proba(TABLE).tolist()


def after_trial(number, act, monkeypatch):
    add = Standings.add
    monkeypatch.setattr(Standings, "add", lambda self, trial: (add(self, trial), len(self.trials) == number and act()))


@pytest.fixture(scope="module")
def local():
    return result(ff.train(TABLE, "y", **SEARCH))


def test_trials_on_a_cluster_equal_those_here(client, local):
    assert result(ff.train(TABLE, "y", **SEARCH, cluster=client.scheduler.address)) == local
    assert any(dropped for *_, dropped, _ in local[0])


def test_a_worker_lost_in_a_search_changes_nothing(client, local, kill_a_worker, monkeypatch):
    after_trial(4, kill_a_worker, monkeypatch)
    assert result(ff.train(TABLE, "y", **SEARCH, cluster=client)) == local


def test_ctrl_c_ends_the_clusters_work(client, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts by ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    after_trial(3, lambda: signal.raise_signal(signal.SIGINT), monkeypatch)
    assert any("interrupted" in one for one in ff.train(TABLE, "y", time=60, cluster=client).warnings)
    for _ in range(300):
        if not (busy := any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())):
            break
        time.sleep(0.1)
    assert not busy


def test_an_absent_scheduler_and_another_version_are_named(client, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(ff.InputError, match="cannot reach a Dask scheduler"):
            ff.train(TABLE, "y", cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    monkeypatch.setattr(ff, "__version__", "99.0")
    with pytest.raises(ff.InputError, match=r"worker .* has fivefold .* this is 99\.0"):
        ff.train(TABLE, "y", cluster=client)


def in_parts(table, folder, form):
    folder.mkdir()
    for number, (start, stop) in enumerate([(0, 900), (900, 900), *((at, at + 210) for at in range(900, 3000, 210))]):
        getattr(table[start:stop], f"write_{form}")(folder / f"part-{number}.{form}")
    (folder / "_SUCCESS").touch()
    return str(folder)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_parts_are_learnt_predicted_and_monitored(client, form, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data, cluster = in_parts(TABLE, tmp_path / "rows", form), ["--cluster", client.scheduler.address]
    options = "--target y --trials 2 --folds 2 --out m.ffm --report r.html --json"
    assert main(["train", f"{data}/*.{form}", *options.split(), *cluster]) == 0
    out, err = capsys.readouterr()
    trained, model = json.loads(out), ff.load("m.ffm")
    assert f"{np.sum(trained['confusion']['counts']):,} rows are for the test" in err and "; 0 are" not in err
    assert trained["rows"] == 3000 and trained["test"]["roc_auc"]["value"] > 0.88
    for more in ([], cluster):
        assert main(["predict", "m.ffm", data, "--keep", "id", "--out", "out.parquet", *more]) == 0
        written = pl.read_parquet("out.parquet")
        assert written["id"].equals(TABLE["id"])
        assert_array_equal(written["p_yes"], model.predict_proba(TABLE)[:, 1])
        assert main(["monitor", "m.ffm", data, "--json", *more]) == 0
        checked = json.loads(capsys.readouterr().out)
        assert (checked["rows"], checked["drift"]) == (3000, False)


def test_a_rare_category_outside_the_sample_is_known(client, tmp_path, monkeypatch):
    monkeypatch.setattr(part_samples, "_SAMPLE_ROWS", 300)
    table = TABLE.with_columns(y=VALUE, 城市=pl.Series(np.where(np.arange(3000) == 2000, "rare", city)))
    model = ff.train(in_parts(table, tmp_path / "rows", "parquet"), "y", trials=1, folds=2, holdout=0.1, cluster=client)
    low, high = model.predict_interval(table).T
    assert "rare" in model._columns.schema.categories[-1] and 0.84 < ((low < VALUE) & (high > VALUE)).mean() < 0.96


def test_parts_that_differ_are_named(client, tmp_path):
    data = in_parts(TABLE, tmp_path / "rows", "csv")
    TABLE.rename({"x": "z"}).write_csv(f"{data}/part-3.csv")
    with pytest.raises(ff.InputError, match=r"part-3\.csv.*differ in the columns 'x', 'z'"):
        ff.train(data, "y", cluster=client)


@pytest.mark.parametrize("out", ["o.csv", "o.tsv.gz", "o.json", "o.jsonl"])
@pytest.mark.parametrize("saved", ["plain.csv", "titled.csv", "long.parquet"])
def test_a_long_file_streams_to_the_same_bytes(saved, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ff.save(ff.train(TABLE, "y", trials=1, folds=2, models="tree"), "m.ffm")
    TABLE.write_parquet("long.parquet")
    TABLE.write_csv("plain.csv")
    (tmp_path / "titled.csv").write_bytes(
        ("Sales\r\n\r\n" + TABLE.write_csv(separator=";", line_terminator="\r\n")).encode("utf-8-sig")
    )
    command = ["predict", "m.ffm", saved, "--keep", "id", "--keep", "城市", "--out"]
    assert main([*command, f"whole-{out}"]) == 0
    monkeypatch.setattr(parts, "PIECE_BYTES", 5000)
    monkeypatch.setattr(parts, "PIECE_CELLS", 1000)
    assert parts.is_long_file(saved) and main([*command, out]) == 0
    read = gzip.decompress if out.endswith(".gz") else bytes
    assert read((tmp_path / out).read_bytes()) == read((tmp_path / f"whole-{out}").read_bytes())


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("".join(f"{at},ab\n" for at in range(900)), 900),
        ("sales by a and b\n\na,b\n" + "".join(f"{at},a\n" for at in range(900)), 900),
        ("sep=;\na;b\n" + "".join(f"{at};a\n" for at in range(900)), 900),
        ("a,b\n" + '1,"' + "long\n" * 500 + '"\n' + "2,x\n" * 500, 501),
        ("a\n" + "1\n\n\n" * 900 + "1\n", 2701),
        ("\n", 0),
    ],
    ids=["no header", "a title", "a hint", "a long cell", "gaps", "nothing"],
)
def test_pieces_lose_and_repeat_no_row(text, n_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PIECE_BYTES", 1000)
    (tmp_path / "t.csv").write_text(text)
    request = Request(DETECT, lambda _: None, dict.fromkeys("a" if text.startswith("a\n") else "ab"))
    assert sum(piece.table.height for piece in parts.pieces_of(str(tmp_path / "t.csv"), request)) == n_rows


def test_no_table_among_the_parts_is_passed_over(tmp_path):
    for name in ("a.csv", "b.xlsx"):
        (tmp_path / name).touch()
    with pytest.raises(ff.InputError, match=r"unlike 'b\.xlsx'"):
        ff.train(tmp_path, "y")
