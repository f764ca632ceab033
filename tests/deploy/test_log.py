import numpy as np

from fivefold.deploy.monitor.log import PredictionLog, Run
from fivefold.deploy.server.recorder import Recorder

TOKEN = "a" * 12


def run(first, n_rows, name="m"):
    numbers = np.arange(first, first + n_rows, dtype=float)[:, None]
    return Run(name, "digest", TOKEN, first, -numbers, np.tile(numbers, 20))


def test_labels_find_their_rows_in_whatever_order_they_were_queued(tmp_path):
    recorder = Recorder(log := PredictionLog(tmp_path), 1e7)
    for first, n_rows in ((5, 3000), (0, 2), (3010, 1), (2, 3)):
        recorder.add(run(first, n_rows))
    assert recorder.flush() == 0
    numbers = [0, 4, 2999, 3010, 3005, 3011]
    assert log.label("m", [*(f"{TOKEN}-{n}" for n in numbers), "x"], [*numbers, 0]) == [4, 5, 6]
    assert log.label("other", [f"{TOKEN}-0"], [1]) == [0] and log.label("m", [f"{TOKEN}-4"], ["anew"]) == []
    traffic = log.recent("m", "digest", 3, 20, 1)
    assert traffic.cells[:, 0].tolist() == [3003, 3004, 3010] == (-traffic.outputs[:, 0]).tolist()
    joined = dict(zip(-traffic.labelled_outputs[:, 0], traffic.labels, strict=True))
    assert joined == {0: 0, 4: "anew", 2999: 2999, 3010: 3010}


def test_the_oldest_rows_make_room(tmp_path):
    recorder = Recorder(log := PredictionLog(tmp_path), 1e6)
    for first in range(0, 100_000, 10_000):
        recorder.add(run(first, 10_000))
        recorder.flush()
    kept = log.recent("m", "digest", 10**6, 20, 1).cells[:, 0]
    assert len(kept) > 4000 and kept.tolist() == list(range(100_000 - len(kept), 100_000))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.05e6


def test_a_log_that_is_off_or_cannot_be_written_raises_nothing(tmp_path):
    (tmp_path / "file").touch()
    for folder, most_bytes, n_lost in (("off", 0, 0), ("file/store", 1e6, 5)):
        (recorder := Recorder(PredictionLog(tmp_path / folder), most_bytes)).add(run(0, 5))
        assert recorder.flush() == n_lost
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_each_spell_of_failures_is_told_once(tmp_path, caplog):
    recorder, path = Recorder(PredictionLog(tmp_path), 1e6), tmp_path / "predictions.sqlite"
    for first, is_damaged in enumerate((True, True, False, True)):
        path.write_bytes(b"not a database" * 100 * is_damaged)
        recorder.add(run(first, 1))
        assert recorder.flush() == is_damaged
    assert caplog.text.count("predictions are not being logged") == 2
