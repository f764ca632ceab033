"""Files that earlier releases wrote must load and predict the same for ever."""

import json
import runpy
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fivefold as ff
from fivefold.model.codec import estimator_kinds, step_class, step_kinds

FOLDER = Path(__file__).parent / "fixtures"
FILES = sorted(FOLDER.glob("*.ffm"))


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    runpy.run_path(str(FOLDER / "make.py"))["write_media"](folder)
    return folder


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_kept_file_predicts_what_it_did(path, media, monkeypatch):
    monkeypatch.chdir(media)
    model, expected = ff.load(path), json.loads(path.with_suffix(".json").read_text())
    slack = 1e-4 if isinstance(expected["rows"], str) else 1e-12  # a folder, whose features are float32
    if path.name.startswith(
        ("MLP", "Pretrained", "Autoencoder")
    ):  # float32 too, summed in an order that depends on the processor
        slack = 1e-5
    if "predict_interval" in expected:
        assert_allclose(model.predict_interval(expected["rows"]), expected["predict_interval"], rtol=1e-9)
    if "answers" in expected:
        answers = model.answers(expected["rows"]).to_dict(as_series=False)
        assert answers == {name: list(map(pytest.approx, column)) for name, column in expected["answers"].items()}
    elif "texts" in expected:
        assert list(map(str, model.predict(expected["rows"]))) == expected["texts"]
    elif "suggestions" in expected:
        assert model.predict(expected["rows"]).tolist() == expected["suggestions"]
    elif "transform" in expected:
        matrix = sparse.coo_array(model.transform(expected["rows"])).toarray()
        assert_allclose(matrix, expected["transform"], rtol=1e-6, atol=max(slack, 1e-9))
    elif "kneighbors" in expected:
        assert_allclose(model.kneighbors(expected["rows"]), expected["kneighbors"], rtol=1e-9)
    elif "score_samples" in expected:
        assert_allclose(model.score_samples(expected["rows"]), expected["score_samples"], rtol=1e-9)
    elif "decision_function" in expected:
        assert_allclose(model.decision_function(expected["rows"]), expected["decision_function"], 1e-9, slack)
        assert model.predict(expected["rows"]).tolist() == expected["predict"]
    elif expected["predict_proba"] is None:
        assert_allclose(model.predict(expected["rows"]), expected["predict"], rtol=1e-9, atol=slack)
    else:
        assert_allclose(model.predict_proba(expected["rows"]), expected["predict_proba"], rtol=1e-9, atol=slack)
        assert model.predict(expected["rows"]).tolist() == expected["predict"]


def test_every_kind_and_version_has_a_file():
    kinds_in = runpy.run_path(str(FOLDER / "make.py"))["kinds_in"]
    current = {(kind, step_class(kind)._version) for kind in step_kinds()}
    current |= {(learner.estimator, learner.version) for learner in estimator_kinds()}
    kept = set().union(*map(kinds_in, FILES))
    assert not current - kept, "run: python tests/model/fixtures/make.py"
    assert not {(kind, earlier) for kind, version in current for earlier in range(1, version)} - kept, "restore them"
