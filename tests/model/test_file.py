import io
import json
import mmap
import pickle
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

import fivefold as ff
from fivefold import InputError
from fivefold.model.archive import Archive, write_archive
from fivefold.model.codec import Decoder, Encoder
from fivefold.model.predictors import Smoothed

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = FIXTURES / "model-binary-a25a98f7.ffm"
ROWS = json.loads(MODEL.with_suffix(".json").read_text())["rows"]
X = pd.DataFrame({"年龄": [1.0, 2, 3, 4], "b": [0.0, 1, 1, 0]})


def through_a_file(value, path):
    encoder = Encoder()
    manifest = json.dumps(encoder.encode(value), allow_nan=False)
    with path.open("wb") as file:
        write_archive(file, manifest.encode(), encoder.arrays)
    with path.open("rb") as file:
        return Decoder(Archive(file).array).decode(json.loads(manifest))


def edited(source, path, edit):
    """A copy with valid checksums, after `edit` has changed the members."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    edit(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def replacing(old, new):
    def edit(members):
        assert old.encode() in members["model.json"]
        members["model.json"] = members["model.json"].replace(old.encode(), new.encode())

    return edit


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 0.1, -np.inf, np.nan, "中\udcff", (1, [2])],
        {"type": "array", 1: {(2, 3): None}, None: 0},
        [np.float32(0.1), np.int8(3), np.bool_(True), np.str_("a"), np.float64(2), np.datetime64("2024-01-31")],
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(10)[::3],
        np.empty((0, 3), np.float32),
        np.array(["是", "no"]),
        np.array([["a", None], [1, 2.5]], object),
        np.zeros(2, [("feature", "i4"), ("threshold", "f8")]),
    ],
)
def test_values_come_back_in_their_own_type(value, tmp_path):
    assert repr(through_a_file(value, tmp_path / "v")) == repr(value)


def test_a_generator_goes_on_where_it_was(tmp_path):
    generator = np.random.RandomState(3)
    generator.normal()
    assert_array_equal(through_a_file(generator, tmp_path / "v").normal(size=3), generator.normal(size=3))


def test_arrays_are_aligned_and_mapped_and_any_zip_reader_takes_them(tmp_path):
    arrays = [np.arange(length, dtype=np.uint8) for length in range(1, 70)]
    for array, loaded in zip(arrays, through_a_file(arrays, tmp_path / "v"), strict=True):
        assert loaded.ctypes.data % 64 == 0 and isinstance(loaded.base.base.obj, mmap.mmap)
        loaded += 1
        assert_array_equal(loaded, array + 1)
    with np.load(tmp_path / "v") as archive:
        assert_array_equal(archive["68"], arrays[68])


def test_an_estimator_comes_back_whole_and_outlives_its_file(tmp_path):
    estimator = ff.LogisticRegression(C=3.0, class_weight={"是": 2}).fit(X, pd.Series(["是", "否", "是", "否"]))
    ff.save(estimator, tmp_path / "m.ffm")
    loaded = ff.load(tmp_path / "m.ffm")
    ff.save(ff.Ridge().fit(X, X["b"]), tmp_path / "m.ffm")
    assert type(loaded) is ff.LogisticRegression and loaded.get_params() == estimator.get_params()
    assert vars(loaded).keys() == vars(estimator).keys()
    for copy in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert_array_equal(copy.predict_proba(X), estimator.predict_proba(X))
        assert_array_equal(copy.predict(X), estimator.predict(X), strict=True)


def test_saving_again_gives_the_same_bytes(tmp_path):
    ff.save(ff.load(MODEL), tmp_path / "a.ffm")
    ff.save(ff.load(tmp_path / "a.ffm"), tmp_path / "b.ffm")
    assert (tmp_path / "a.ffm").read_bytes() == (tmp_path / "b.ffm").read_bytes()


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    class Ridge(ff.Ridge):
        pass

    odd = ff.Ridge().fit(X, X["b"])
    odd.note = print
    for value, cause in [
        (ff.Ridge(), "not fitted"),
        (Ridge().fit(X, X["b"]), "cannot save a Ridge"),
        (make_pipeline(ff.Ridge()), "cannot save a Pipeline"),
        (odd, "cannot hold a builtin"),
    ]:
        with pytest.raises(InputError, match=cause):
            ff.save(value, tmp_path / "m.ffm")
    assert not list(tmp_path.iterdir())


def test_a_changed_byte_or_a_cut_is_refused_or_harmless(tmp_path):
    content, expected = MODEL.read_bytes(), ff.load(MODEL).predict_proba(ROWS)
    random, refused = np.random.default_rng(0), 0
    for attempt, position in enumerate(random.integers(len(content), size=400)):
        changed = content[:position] + bytes([content[position] ^ 1 << attempt % 8]) + content[position + 1 :]
        path = tmp_path / f"{attempt}.ffm"
        path.write_bytes(content[:position] if attempt % 10 == 0 else changed)
        try:
            assert_array_equal(ff.load(path).predict_proba(ROWS), expected)
        except InputError as refusal:
            assert path.name in str(refusal) and "\n" not in str(refusal)
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (replacing('"fivefold", "version": 1', '"fivefold", "version": 2'), "newer fivefold.*version 2 of the format"),
        (replacing('"encoding", "version": 1', '"encoding", "version": 9'), "newer fivefold.*version 9 of 'encoding'"),
        (replacing('"kind": "encoding"', '"kind": "collections:Counter"'), "newer fivefold.*'collections:Counter'"),
        (replacing('"n_inputs": 3', '"n_inputs": 1'), "damaged: its numeric step has a column out of range"),
        (replacing('"task": "binary"', '"task": "regression"'), "damaged: its model step"),
        (replacing('"n_inputs": 3', '"n_inputs": 3.0'), "damaged: its numeric step has a malformed 'n_inputs'"),
        (replacing('"names": ["a"', '"names": [["a"]'), "damaged: its schema step has a malformed 'names'"),
        (replacing('"keys": ["a"', '"keys": [1'), "damaged: its reader step has a malformed 'spellings'"),
        (replacing('"fields"', '"field"'), "damaged"),
        (replacing('"fivefold"', '"other"'), "not a model file"),
        (lambda members: members.pop("0.npy"), "damaged: it lacks '0.npy'"),
        (lambda members: members.update({"0.npy": as_npy(np.array([{}]))}), "damaged"),
        (lambda members: members.update({"0.npy": members["0.npy"][:-1]}), "damaged"),
    ],
)
def test_a_newer_or_inconsistent_file_gets_one_line(tmp_path, edit, cause):
    with pytest.raises(InputError, match=cause):
        ff.load(edited(MODEL, tmp_path / "m.ffm", edit))


@pytest.mark.parametrize("source", sorted(FIXTURES.glob("*-multiclass-*.ffm")), ids=lambda path: path.stem)
def test_no_array_of_the_wrong_size_gets_through_to_a_prediction(tmp_path, source):
    rows = json.loads(source.with_suffix(".json").read_text())["rows"]
    method = "predict_proba" if hasattr(ff.load(source), "predict_proba") else "decision_function"
    expected = getattr(ff.load(source), method)(rows)
    with np.load(source) as archive:
        arrays = {f"{name}.npy": archive[name] for name in archive if name != "model.json"}
    refused = 0
    for name, array in arrays.items():
        shorter = {name: as_npy(np.atleast_1d(array)[:-1])}
        try:
            model = ff.load(edited(source, tmp_path / name, lambda members, new=shorter: members.update(new)))
        except InputError:
            refused += 1
        else:
            assert_array_equal(getattr(model, method)(rows), expected)
    assert refused


def test_an_array_of_dates_is_not_taken_for_numbers(tmp_path):
    def edit(members):
        members["10.npy"] = members["10.npy"].replace(b"'<f8', ", b"'<M8', ")

    with pytest.raises(InputError, match="malformed '_log_chances'"):
        ff.load(edited(FIXTURES / "special-density-1a52a2bb.ffm", tmp_path / "m.ffm", edit))


def test_a_parser_whose_labels_are_numbers_loads(tmp_path):
    tree = ff.Sentence(["see", "cats"], [1, 2], [0, 1], [7, 8])
    ff.save(parser := ff.DependencyParser(max_iter=1).fit([tree] * 3), tmp_path / "m.ffm")
    assert ff.load(tmp_path / "m.ffm").predict([tree]) == parser.predict([tree])


def test_a_parser_whose_label_is_a_list_is_refused(tmp_path):
    with pytest.raises(InputError, match="tree_scorer step has a malformed 'labels'"):
        edit = replacing('"labels": ["det"', '"labels": [[]')
        ff.load(edited(FIXTURES / "special-parsing-f66aa720.ffm", tmp_path / "m.ffm", edit))


def test_a_path_must_be_that_of_a_file(tmp_path):
    with pytest.raises(InputError, match="takes the path of a file"):
        ff.load(None)
    with pytest.raises(InputError, match="names a folder"):
        ff.save(ff.Ridge().fit([[0], [1]], [0, 1]), f"{tmp_path}/models/")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("IsolationForest-cc29f6bf", '"offset_": -0.5', '"offset_": "low"', "offset_"),
        ("LocalOutlierFactor-95d1b1cc", '"offset_": -1.5', '"offset_": null', "offset_"),
        ("TableEncoder-trees-1646daa5", '"_spellings"', '"_spelling"', "spellings"),
        ("SequenceTransducer-8a939197", '"alphabet": ["a"', '"alphabet": [7', "a malformed symbol"),
        ("special-parsing-f66aa720", '"labels": ["det"', '"labels": [7', "labels of mixed types"),
    ],
)
def test_a_field_that_prediction_would_trip_on_is_refused(name, old, new, complaint, tmp_path):
    with pytest.raises(InputError, match=complaint):
        ff.load(edited(FIXTURES / f"{name}.ffm", tmp_path / "m.ffm", replacing(old, new)))


@pytest.mark.parametrize("task", ["tagging", "parsing"])
def test_a_trained_model_whose_tags_and_labels_are_numbers_loads(task, tmp_path):
    trees = [
        ff.Sentence(["the", f"cat{i}", "sat"], tags=[4, 5, 6], heads=[2, 3, 0], labels=[1, 2, 3]) for i in range(30)
    ]
    ff.save(model := ff.train(trees, task=task, trials=1), tmp_path / "m.ffm")
    assert ff.load(tmp_path / "m.ffm").predict([["the", "cat1", "sat"]]) == model.predict([["the", "cat1", "sat"]])


_ATTRIBUTES, _FIELDS = ["content", "attributes"], ["content", "fields"]
_CHAIN, _PREDICTOR = "ClassifierChain-004a5183", [*_ATTRIBUTES, "_predictor", "fields"]


@pytest.mark.parametrize(
    ("name", "edit", "complaint"),
    [
        (_CHAIN, ["drop", "model.json", [*_ATTRIBUTES, "order_"], None], "order_"),
        (_CHAIN, ["cast", "1.npy", None, "f8"], "order_"),
        (_CHAIN, ["reshape", "1.npy", None, "wider"], "order_"),
        (_CHAIN, ["reshape", "1.npy", None, "deeper"], "order_"),
        (_CHAIN, ["cast", "7.npy", None, "V8"], "estimators_"),
        (_CHAIN, ["set", "model.json", ["content", "parameters", "chain_method"], -1], "chain_method"),
        (
            "MultiOutputRegressor-6eea6890",
            ["set", "model.json", [*_ATTRIBUTES, "estimators_", 0, "attributes"], {}],
            "estimators_",
        ),
        (
            "BayesianNetwork-cd2f51a7",
            ["set", "model.json", ["content", "parameters", "max_megabytes"], []],
            "max_megabytes",
        ),
        ("Sarsa-4d5bd3e2", ["set", "model.json", [*_PREDICTOR, "first_action"], 10**30], "an action out of range"),
        ("model-measures-1c6d8804", ["reshape", "18.npy", None, "narrower"], "intervals step"),
        (
            "special-parsing-f66aa720",
            ["set", "model.json", [*_FIELDS, "_scorer", "fields", "tagger", "fields", "tags", 0], False],
            "tags of mixed types",
        ),
        (
            "TableEncoder-trees-7fc53a02",
            ["set", "model.json", [*_PREDICTOR, "calendar", "fields", "parts", 3, "items", 0], False],
            "a column out of range",
        ),
    ],
)
def test_parts_that_disagree_are_refused(name, edit, complaint, tmp_path):
    edited_file = runpy.run_path(str(Path(__file__).parents[2] / "fuzz/model_edits.py"))["edited_file"]
    (tmp_path / "m.ffm").write_bytes(edited_file(FIXTURES / f"{name}.ffm", [edit]))
    with pytest.raises(InputError, match=complaint):
        ff.load(tmp_path / "m.ffm")


def test_a_trained_model_needs_an_encoding_beneath_its_smoothing(tmp_path):
    model, rows = ff.train("iris", models=["logistic"], trials=1), ff.read_table("iris")
    model._predictor = smoothed = Smoothed(model._predictor, np.ones(3, bool), 150, 1.1)
    ff.save(model, tmp_path / "sound.ffm")
    assert_array_equal(ff.load(tmp_path / "sound.ffm").predict_proba(rows), model.predict_proba(rows))
    smoothed.learner = ff.LogisticRegression().fit(np.eye(3, 4), range(3))._predictor
    ff.save(model, tmp_path / "m.ffm")
    with pytest.raises(InputError, match="takes no table"):
        ff.load(tmp_path / "m.ffm")
