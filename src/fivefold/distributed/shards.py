"""Rows in shards on a cluster, and what one pass over them tells an estimator.

A shard is a task that yields its rows, so a lost one is simply made again. Results are combined in the shards' order,
so which worker held what changes nothing.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells, targets, validation
from fivefold.base.columns import Column, Table, advising
from fivefold.base.estimator import Classifier, Estimator, TrainingData, Unsupervised
from fivefold.base.schema import Schema, sorted_levels
from fivefold.core.errors import InputError
from fivefold.core.threads import on_cores
from fivefold.data.sampling import part_of, some_rows
from fivefold.distributed.cluster import Sealed, gathered

Floats = NDArray[np.float64]

_SAMPLE_ROWS, _SAMPLE_CELLS, _FEWEST_ROWS_OF_A_SHARD = 300_000, 20_000_000, 50


class Block:
    """A shard's rows as they were given. `y` and `weights` may be None."""

    def __init__(self, X: Any, y: Any = None, weights: Any = None) -> None:
        self.X, self.y, self.weights = X, y, weights
        for name, own in (("y", y), ("sample_weight", weights)):
            if own is not None and len(own) != len(X):
                raise InputError(
                    f"a shard has {len(X):,} rows of X, but {len(own):,} of {name}; partition the two alike"
                )


def blocks_of(X: Any, y: Any, weights: Any) -> list[Any]:
    """A delayed `Block` for each partition of a Dask frame, or each range of rows of an array."""
    parts = _partitions(X)

    def beside(name: str, given: Any) -> list[Any]:
        if given is None:
            return [None] * len(parts)
        is_lazy = dask.is_dask_collection(given)
        if not is_lazy and np.ndim(given) == 0:
            return [dask.delayed(np.full)(dask.delayed(len)(part), given) for part in parts]
        is_sliceable = hasattr(given, "chunks") and np.isfinite(given.shape[0])
        if is_lazy and not is_sliceable:
            if len(own := _partitions(given)) == len(parts):
                return own
            given = given.compute_chunk_sizes() if hasattr(given, "chunks") else given.to_dask_array(lengths=True)
        given, sizes = given if is_lazy else np.asarray(given), getattr(X, "chunks", [[np.nan]])[0]
        sizes = sizes if np.isfinite(sizes).all() else dask.compute(*map(dask.delayed(len), parts))
        if len(given) != sum(sizes):
            raise InputError(f"X has {sum(sizes):,} rows, but {name} has {len(given):,}")
        return [given[end - size : end] for end, size in zip(np.cumsum(sizes).tolist(), sizes, strict=True)]

    return list(map(dask.delayed(Block), parts, beside("y", y), beside("sample_weight", weights)))


def _partitions(collection: Any) -> list[Any]:
    if hasattr(collection, "chunks"):
        return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel().tolist()
    # To read a few columns, Dask may fuse the files into fewer partitions, which would then not match the others'.
    parts = collection.to_delayed()
    return parts if len(parts) == collection.npartitions else collection.to_delayed(optimize_graph=False)


class _Survey(NamedTuple):
    """Of one shard that has rows."""

    n_rows: int
    sample: Any  # a table or a matrix
    sample_weights: Floats
    kinds: list[Any]  # of the columns, for a learner that takes categories
    levels: dict[int, Counter[Any]]  # by column: how many rows have each value
    labels: NDArray[Any]  # the classes, or a sample of the target
    masses: Floats  # the weight of each class; or of all, and times the target; and the target's largest size
    n_weighted: int


def _weights_of(block: Block) -> Floats:
    """A shard may have no weight at all."""
    if block.weights is None:
        return np.ones(len(block.X))
    weights: Any = np.asarray(block.weights)
    is_nothing = weights.dtype.kind in "biuf" and not weights.any()
    weights = np.zeros(len(weights)) if is_nothing else targets.as_weights(weights, len(weights))
    return weights


def _survey(block: Block, sealed: Sealed, n_shards: int) -> _Survey | None:
    if not (n_rows := len(block.X)):
        return None
    estimator, weights, width = sealed.value, _weights_of(block), block.X.shape[-1]
    counted = np.flatnonzero(weights) if weights.any() else np.arange(1)
    rows = counted[
        some_rows(
            len(counted), max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(width, 1)) // n_shards, _FEWEST_ROWS_OF_A_SHARD)
        )
    ]
    sample, kinds, levels = getattr(block.X, "iloc", block.X)[rows], [], {}
    if "categories" in estimator._inputs:
        names, is_plain = validation.column_names(block.X), validation.table_with_categories(block.X) is None
        flags = validation.categorical_mask(estimator.categorical_features, width, names)
        columns = Table.of(block.X).columns
        kinds = [None if is_plain else column.kind for column in columns]
        levels = {
            at: _counted(part_of(columns[at], counted)) for at in range(width) if flags[at] or kinds[at] == "category"
        }
    labels, masses = np.empty(0), np.array([weights.sum()])
    if isinstance(estimator, Classifier):
        labels, codes = targets.as_classes(block.y, n_rows)
        masses = np.bincount(codes, weights)
    elif not isinstance(estimator, Unsupervised):
        y = estimator._encode_target(block.y, n_rows)
        labels, masses = y[rows], np.array([weights.sum(), (weights @ y).sum(), np.abs(y[counted]).max()])
    share = weights.sum() / (weights[rows].sum() or 1)
    return _Survey(n_rows, sample, weights[rows] * share, kinds, levels, labels, masses, int(np.count_nonzero(weights)))


def _counted(column: Column) -> Counter[Any]:
    values, codes = column.distinct
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    return Counter({value: count for value, count in zip(values, counts.tolist(), strict=True) if count})


@dataclass
class Coder:
    """Turns a shard into what a learner solves from, as `Estimator._training_data` would the whole."""

    estimator: Any
    dtype: Any = None
    class_factors: Floats | None = None

    def matrix(self, X: Any) -> Any:
        own = self.estimator
        with advising(f"{type(own).__name__} takes only numbers, so encode the column"):
            X = own._schema.encode(X, warn=lambda _: None) if own._schema else own._as_matrix(X)
        if "missing" not in own._inputs:
            own._require_finite(X)
        return X.astype(self.dtype or X.dtype, copy=False)

    def __call__(self, block: Block) -> tuple[Any, Any, Floats]:
        own, weights, y = self.estimator, _weights_of(block), None
        if isinstance(own, Classifier):
            labels, codes = targets.as_classes(block.y, len(weights))
            y = np.searchsorted(own.classes_, labels).astype(np.int32)[codes]
            weights = weights if self.class_factors is None else weights * self.class_factors[y]
        elif not isinstance(own, Unsupervised):
            y = own._encode_target(block.y, len(weights))
        return self.matrix(block.X), y, weights


def _apply(block: Block, sealed: Sealed, number: int) -> Any:
    coder, function, shared = sealed.value
    with on_cores(1):
        return function(*coder(block), number, *shared)


class Shards:
    """Making it surveys the shards, and gives the estimator its columns, categories and classes."""

    def __init__(self, client: Any, blocks: list[Any], estimator: Estimator) -> None:
        keeps_all = isinstance(estimator, Unsupervised)  # a row of no weight still gets its cluster
        estimator._forget_fit()
        estimator._check_parameters()
        tasks = [dask.delayed(_survey)(block, Sealed(estimator), len(blocks)) for block in blocks]
        found = gathered(client, client.compute(tasks))
        self.client = client
        self._blocks = [
            block for block, one in zip(blocks, found, strict=True) if one and (one.n_weighted or keeps_all)
        ]
        surveys = [one for one in found if one]
        if not any(one.n_weighted for one in surveys):
            raise InputError(
                "every sample_weight is zero; at least one must be positive" if surveys else "X has no rows"
            )
        self.n_rows, self.n_weighted = sum(one.n_rows for one in surveys), sum(one.n_weighted for one in surveys)
        self.sizes = [one.n_rows for one in surveys if one.n_weighted or keeps_all]
        self._coder = _coder_for(estimator, surveys)
        matrices = [self._coder.matrix(one.sample) for one in surveys]
        self._coder.dtype = np.result_type(*matrices)
        names, schema = validation.column_names(surveys[0].sample), estimator._schema
        flags = validation.categorical_mask(
            getattr(estimator, "categorical_features", None), matrices[0].shape[1], names
        )
        weights = np.concatenate([one.sample_weights for one in surveys])
        self.sample = TrainingData(
            np.vstack(matrices), np.empty(0), weights, flags | (schema.categorical if schema else False)
        )
        self.levels = {
            at: _coded_levels(schema, at, surveys) for at in np.flatnonzero(self.sample.categorical).tolist()
        }
        self.masses = self._masses(estimator, surveys)

    def _masses(self, estimator: Any, surveys: list[_Survey]) -> Floats:
        """As in `_Survey`, over all the shards, and with the classes' own weights."""
        if not isinstance(estimator, Classifier):
            masses = np.array([one.masses for one in surveys])
            return np.append(masses[:, :2].sum(axis=0), masses[:, 2:].max(axis=0))
        labels = np.concatenate([one.labels for one in surveys])
        codes = estimator._encode_target(labels, len(labels))
        if len(classes := estimator.classes_) < 2:
            raise InputError(f"y holds only one class, {classes.tolist()[0]!r}; {type(estimator).__name__} needs two")
        plain: Any = np.bincount(codes, np.concatenate([one.masses for one in surveys]))
        weighted = estimator._with_class_weight(np.arange(len(classes), dtype=np.int32), plain)
        self._coder.class_factors = np.divide(weighted, plain, out=np.zeros(len(plain)), where=plain > 0)
        return weighted

    def mapped(self, function: Callable[..., Any], *shared: Any) -> list[Any]:
        """A future of `function(X, y, weights, the shard's number, *shared)` for each shard that has some weight."""
        sealed = Sealed((self._coder, function, shared))
        return self.client.compute(
            [dask.delayed(_apply)(block, sealed, number) for number, block in enumerate(self._blocks)]
        )


def _coder_for(estimator: Estimator, surveys: list[_Survey]) -> Coder:
    first = surveys[0].sample
    names, estimator._schema = validation.column_names(first), None
    if first.ndim != 2 or not first.shape[1]:
        raise InputError("X must have rows and columns; reshape it")
    estimator.n_features_in_ = first.shape[1]
    if names:
        Table.of(first).select(names)  # raises, naming a repeated column
        estimator.feature_names_in_ = np.array(names, object)
    if any(any(one.kinds) for one in surveys):
        by_column = zip(*(one.kinds for one in surveys), strict=True)
        kinds: Any = [
            next(kind for kind in ("category", "date", "number", None, "empty") if kind in own) or "number"
            for own in by_column
        ]
        values = [list(_merged(at, surveys)) if kind == "category" else [] for at, kind in enumerate(kinds)]
        levels = [sorted_levels(Table.of({"": own}).columns[0]) for own in values]
        estimator._schema = Schema(Table.of(first).names, kinds, levels, names is not None)
    return Coder(estimator)


def _merged(column: int, surveys: list[_Survey]) -> Counter[Any]:
    counts = Counter[Any]()
    for one in surveys:
        counts.update(one.levels.get(column, {}))
    return counts


def _coded_levels(schema: Schema | None, column: int, surveys: list[_Survey]) -> Counter[float]:
    """How many rows have each value, as the matrix holds it."""
    code: Any = cells.Matcher(schema.categories[column]).code if schema and schema.categorical[column] else float
    counts = Counter[float]()
    for value, count in _merged(column, surveys).items():
        counts[code(value)] += count
    return counts
