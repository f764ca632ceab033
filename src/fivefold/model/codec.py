"""Between objects and the JSON of a model file.

None, booleans, numbers, text and lists stand for themselves. Anything else is an object whose `type` says what it is.
Classes are found by kind, in the tables here and in the catalog, and never by a path taken from the file.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base import catalog
from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.model.field_types import require_types

_WORKFLOW_STEPS = {
    "calendar": "fivefold.data.features.calendar:Calendar",
    "encoding": "fivefold.data.features.encoding:Encoding",
    "input_columns": "fivefold.data.features.inputs:InputColumns",
    "numeric": "fivefold.data.features.numeric:Numeric",
    "quantiles": "fivefold.data.features.quantiles:Quantiles",
    "ramps": "fivefold.data.features.curves:Ramps",
    "ranks": "fivefold.data.features.curves:Ranks",
    "space": "fivefold.data.features.space:Space",
    "target_means": "fivefold.data.features.supervised:TargetMeans",
    "vocabulary": "fivefold.data.features.text:Vocabulary",
    "anomaly_model": "fivefold.model.special.anomalies:AnomalyModel",
    "basket_layout": "fivefold.data.baskets.layout:Layout",
    "basket_model": "fivefold.model.special.baskets:BasketModel",
    "cluster_model": "fivefold.model.special.unlabelled:ClusterModel",
    "density_model": "fivefold.model.special.unlabelled:DensityModel",
    "projection_model": "fivefold.model.special.unlabelled:ProjectionModel",
    "parsing_model": "fivefold.model.special.sentences:ParsingModel",
    "ranking_model": "fivefold.model.special.ranking:RankingModel",
    "sentence_reader": "fivefold.model.special.sentences:SentenceReader",
    "tagging_model": "fivefold.model.special.sentences:TaggingModel",
    "transduction_model": "fivefold.model.special.transduction:TransductionModel",
    "vector_model": "fivefold.model.special.vectors:VectorModel",
    "blend": "fivefold.model.blend:Blend",
    "constant": "fivefold.model.predictors:Constant",
    "encoded": "fivefold.model.predictors:Encoded",
    "intervals": "fivefold.model.intervals:Intervals",
    "model": "fivefold.model.trained:Model",
    "pictures": "fivefold.data.media.pictures:Pictures",
    "recordings": "fivefold.data.media.recordings:Recordings",
    "reader": "fivefold.data.sources:Reader",
    "schema": "fivefold.base.schema:Schema",
    "smoothed": "fivefold.model.predictors:Smoothed",
    "summary": "fivefold.model.summary:Summary",
    "texts": "fivefold.data.media.texts:Texts",
    "unskewed": "fivefold.model.predictors:Unskewed",
}
_WORKFLOW_ESTIMATORS = (
    catalog.Learner("AutoClassifier", "fivefold.search.auto", "", "", tasks=()),
    catalog.Learner("AutoRegressor", "fivefold.search.auto", "", "", tasks=()),
    catalog.Learner("TableEncoder", "fivefold.data.features.table_encoder", "", "", tasks=()),
)


class NewerError(Exception):
    """The file holds something that only a later release knows."""


def step_kinds() -> Mapping[str, str]:
    return {**catalog.steps(), **_WORKFLOW_STEPS}


def estimator_kinds() -> tuple[catalog.Learner, ...]:
    return *catalog.learners(), *_WORKFLOW_ESTIMATORS


def step_class(kind: str) -> Any:
    module, name = step_kinds()[kind].split(":")
    return getattr(import_module(module), name)


def learner_of(value: Any) -> catalog.Learner | None:
    """The catalog's entry for an estimator; none for a user's subclass, whose code a file cannot hold."""
    named = (learner for learner in estimator_kinds() if learner.estimator == type(value).__name__)
    return next((learner for learner in named if learner.load() is type(value)), None)


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}  # by the name of their member
        self._names: dict[int, str] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return {"type": "scalar", "member": self._member(np.asarray(value))}
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if type(value) in (tuple, range):
            return {"type": "tuple", "items": self.encode(list(value))}
        if isinstance(value, Mapping):
            return {"type": "dict", "keys": self.encode(list(value)), "values": self.encode(list(value.values()))}
        if isinstance(value, np.ndarray):
            if value.dtype.kind in "OT":
                return {"type": "objects", "shape": list(value.shape), "items": self.encode(value.ravel().tolist())}
            return {"type": "array", "member": self._member(value)}
        if isinstance(value, np.random.RandomState):
            return {"type": "random_state", "state": self.encode(value.get_state(legacy=False))}
        if isinstance(value, Step) and dataclasses.is_dataclass(value) and value._kind in step_kinds():
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            return {"type": "step", "kind": value._kind, "version": value._version, "fields": self._named(fields)}
        if learner := learner_of(value):
            parameters = value.get_params(deep=False)
            return {
                "type": "estimator",
                "kind": learner.estimator,
                "version": learner.version,
                "parameters": self._named(parameters),
                "attributes": self._named({name: item for name, item in vars(value).items() if name not in parameters}),
            }
        if hasattr(value, "__array__"):  # a frame's columns, given as a parameter
            return self.encode(np.asarray(value))
        raise InputError(f"a model file cannot hold a {type(value).__name__}; use plain values and NumPy arrays")

    def _named(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _member(self, array: NDArray[Any]) -> str:
        name = self._names.setdefault(id(array), f"{len(self._names)}.npy")
        self.arrays[name] = array
        return name


class Decoder:
    def __init__(self, read_array: Callable[[str], NDArray[Any]]) -> None:
        self._read_array = cache(read_array)  # several steps may share an array

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["value"])
            case "tuple":
                return tuple(self.decode(node["items"]))
            case "dict":
                return dict(zip(self.decode(node["keys"]), self.decode(node["values"]), strict=True))
            case "scalar":
                return self._read_array(node["member"])[()]
            case "array":
                return self._read_array(node["member"])
            case "objects":
                return np.fromiter(self.decode(node["items"]), object).reshape(node["shape"])
            case "random_state":
                generator = np.random.RandomState()
                generator.set_state(self.decode(node["state"]))
                return generator
            case "step":
                return self._step(node)
            case "estimator":
                return self._estimator(node)
        raise NewerError(f"a value of type {node['type']!r}")

    def _step(self, node: dict[str, Any]) -> Step:
        if node["kind"] not in step_kinds():
            raise NewerError(f"a step of kind {node['kind']!r}")
        cls = step_class(node["kind"])
        _require_version(node, cls._version)
        require_types(cls, fields := self._named(node["fields"]))
        step = cls(**fields)
        step._check()
        return step

    def _estimator(self, node: dict[str, Any]) -> Any:
        learner = next((learner for learner in estimator_kinds() if learner.estimator == node["kind"]), None)
        if learner is None:
            raise NewerError(f"an estimator of kind {node['kind']!r}")
        _require_version(node, learner.version)
        estimator = learner.load()(**self._named(node["parameters"]))
        vars(estimator).update(self._named(node["attributes"]))
        if node["attributes"]:  # one that is another's parameter need not be fitted
            estimator._check_loaded()
        return estimator

    def _named(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}


def _require_version(node: dict[str, Any], known: int) -> None:
    if node["version"] > known:
        raise NewerError(f"version {node['version']} of {node['kind']!r}")
    if node["version"] not in range(1, known + 1):
        raise ValueError(f"there is no version {node['version']} of {node['kind']!r}")
