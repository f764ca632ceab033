"""A Bayesian network over categories: learnt from a table or read from BIF, then queried and sampled.

Given the edges, P(v | u) = (N(v, u) + α) / (N(u) + α states), counted over the rows that have a variable and all its
parents. `structure` finds the edges, and takes a missing cell for one more state. `elimination` answers the queries.
"""

import math
import os
from collections.abc import Mapping
from importlib import import_module
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base import cells, targets, validation
from fivefold.base.columns import Column, list_some, nearest, quote
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import COMMON_RULES, NONE, Rule, instance_of, real, seed_from, whole
from fivefold.base.schema import Schema, sorted_levels
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.engines.discretize import as_row_counts
from fivefold.learners.bayes import bif
from fivefold.learners.bayes.counting import Coded
from fivefold.learners.bayes.elimination import log_joint
from fivefold.learners.bayes.graph import MOST_PARENTS, Graph, parents_first, require_room
from fivefold.learners.bayes.posterior import Array, shares
from fivefold.learners.bayes.structure import learn_parents

_MOST_STATES = 1000
_MOST_FRACTIONAL_STATES = 32  # beyond which a column is surely a measurement
_BYTES_AN_ANSWER = 250  # an entry of a dict, with its key and its float
_MOST_SAMPLED_CELLS = 2**28
_PATH = instance_of("the path of a file", str, os.PathLike)


def _are_pairs(edges: Any) -> bool:
    sequence = list | tuple | np.ndarray
    return isinstance(edges, sequence) and all(isinstance(edge, sequence) and len(edge) == 2 for edge in edges)


class BayesianNetwork(Estimator):
    """The joint distribution of a table of categories: every column is a variable, and each of its values a state.

    `edges` lists (parent, child) pairs. With `None` they are learnt, up to `max_parents` for each variable, by a hill
    climb and then up to `max_sweeps` rounds of turning edges and climbing again. `alpha` is added to each count. A
    query that needs more than `max_megabytes` is refused.
    """

    _rules: ClassVar = {
        "edges": NONE | Rule("a list of (parent, child) pairs", _are_pairs),
        "alpha": real(0),
        "max_parents": NONE | whole(0),
        "max_sweeps": whole(0),
        "max_megabytes": real(0, ends="()"),
    }
    _predictor: Graph
    _schema: Schema

    def __init__(
        self,
        edges: Any = None,
        *,
        alpha: float = 1.0,
        max_parents: int | None = None,
        max_sweeps: int = 5,
        max_megabytes: float = 2000,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @classmethod
    def read_bif(cls, path: str | os.PathLike[str]) -> Self:
        """The network in a BIF file. Its `edges` are set too, so `fit` learns new tables for the same graph."""
        from charset_normalizer import from_bytes

        _PATH.check("path", path)
        with _files().reading(path) as file:
            text = from_bytes(file.read(), cp_isolation=["utf_8", "utf_16", "gb18030", "cp1252"]).best()
        try:
            if text is None:
                raise InputError("it is not text in a usual encoding; unpack it, or save it as UTF-8")
            graph = bif.from_text(str(text))
        except InputError as error:
            raise InputError(f"cannot read {_files().shown(path)}: {error}") from None
        network = cls()._keep(graph, named=True)
        return network.set_params(edges=network.edges_)

    def write_bif(self, path: str | os.PathLike[str]) -> None:
        """Write the network to a BIF file, in UTF-8 and with every digit. States become text."""
        _PATH.check("path", path)
        text = bif.to_text(self._graph)
        with _files().replacing(path) as file:
            file.write(text.encode())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the tables, and the edges unless they were given. A weight counts as so many rows."""
        self._forget_fit()
        self._check_parameters()
        table = validation.as_table(validation.framed(X))
        names, weights = table.names, targets.as_weights(sample_weight, table.n_rows)
        states = [*map(_states_of, table.select(names))]
        sizes = np.array([*map(len, states)], np.int64)
        codes = _codes(Schema(names, ["category"] * len(names), states, table.named), table)
        coded = Coded(codes, sizes, np.ones(table.n_rows) if weights is None else as_row_counts(weights))
        if self.edges is None:
            complete = coded._replace(sizes=np.maximum(sizes, codes.max(axis=1) + 1))
            most = MOST_PARENTS if self.max_parents is None else self.max_parents
            parents = learn_parents(complete, most, self.max_sweeps, thread_count(self.n_jobs))
        else:
            parents = self._given_parents(names, table.named)
        require_room(names, [sizes[[*given, variable]].tolist() for variable, given in enumerate(parents)])
        tables = [shares(coded.joint([*given, variable]) + self.alpha) for variable, given in enumerate(parents)]
        return self._keep(Graph(names, states, parents, tables), table.named)

    @property
    def edges_(self) -> list[tuple[str, str]]:
        """Each as (parent, child)."""
        return [(parent, child) for child, parents in self.parents_.items() for parent in parents]

    @property
    def parents_(self) -> dict[str, list[str]]:
        """Each variable's parents, by name."""
        names = self._graph.names
        return {name: [names[one] for one in parents] for name, parents in zip(names, self._graph.parents, strict=True)}

    @property
    def states_(self) -> dict[str, list[Any]]:
        """Each variable's states, in the order of its axis in `tables_`."""
        return dict(zip(self._graph.names, map(list, self._graph.states), strict=True))

    @property
    def tables_(self) -> dict[str, Array]:
        """A copy of each variable's probabilities, with an axis for each of its `parents_` and last its own."""
        return dict(zip(self._graph.names, map(np.array, self._graph.tables), strict=True))

    def query(self, variables: Any, evidence: Mapping[str, Any] | None = None) -> dict[Any, float]:
        """The probability of each state of the `variables`, given the `evidence`: a dict of states by name.

        The answer goes by state for one name, and by tuple of states for a list of names.
        """
        graph, observed, is_joint = self._graph, self._observed(evidence), isinstance(variables, list | tuple)
        asked = [_number_of(name, graph.names, self._schema.named) for name in (variables if is_joint else [variables])]
        if not asked or len(set(asked)) < len(asked):
            raise InputError("a query needs one variable or more, each named once")
        states = [graph.states[variable] for variable in asked]
        if math.prod(map(len, states)) * _BYTES_AN_ANSWER > self.max_megabytes * 1e6:
            raise InputError(
                f"this query is too large for memory: all the joint states of {len(asked)} variables do not fit in "
                f"max_megabytes={self.max_megabytes:g}; ask about fewer variables"
            )
        logs = np.full([len(own) for own in states if len(own) > 1], -math.inf)
        place = tuple(observed.get(one, slice(None)) for one, own in zip(asked, states, strict=True) if len(own) > 1)
        free = [one for one, own in zip(asked, states, strict=True) if len(own) > 1 and one not in observed]
        logs[place] = log_joint(graph, free, observed, self.max_megabytes)
        if logs.max() == -math.inf:
            shown = [f"{graph.names[variable]}={graph.states[variable][state]}" for variable, state in observed.items()]
            raise InputError(f"the evidence {list_some(shown, 8)} is impossible in this network; change or drop some")
        chances = shares(np.exp(logs - logs.max()).ravel()).tolist()
        return dict(zip(product(*states) if is_joint else states[0], chances, strict=True))

    def probability(self, evidence: Mapping[str, Any]) -> float:
        """The probability of the `evidence`, a dict of states by name; 0 if it is impossible."""
        return min(1.0, math.exp(log_joint(self._graph, [], self._observed(evidence), self.max_megabytes)))

    def score_samples(self, X: Any) -> Array:
        """The log probability of each row. Missing and unknown cells are summed out, at the cost of a query a row."""
        graph, codes = self._graph, _codes(self._schema, validation.as_table(validation.framed(X)))
        is_present = codes < np.array([*map(len, graph.states)])[:, None]
        scores = graph.log_likelihood(codes * is_present)
        for row in np.flatnonzero(~is_present.all(axis=0)):
            observed = {int(variable): int(codes[variable, row]) for variable in np.flatnonzero(is_present[:, row])}
            scores[row] = log_joint(graph, [], observed, self.max_megabytes)
        return scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """`n_samples` independent rows from the network, as a polars frame."""
        import polars as pl

        graph = self._graph
        whole(0, _MOST_SAMPLED_CELLS // len(graph.names)).check("n_samples", n_samples)
        COMMON_RULES["random_state"].check("random_state", random_state)
        codes = graph.sample(n_samples, np.random.default_rng(seed_from(random_state)))
        columns = zip(graph.names, graph.states, codes, strict=True)
        return pl.DataFrame({name: pl.Series(states, strict=False).gather(own) for name, states, own in columns})

    def export_text(self) -> str:
        """Each variable with its parents, as the factors of the joint probability."""
        names, parents = self._graph.names, self.parents_
        ordered = (names[variable] for variable in parents_first(names, self._graph.parents))
        return "\n".join(f"P({name}{' | ' * bool(parents[name])}{', '.join(parents[name])})" for name in ordered)

    def __str__(self) -> str:
        return self.export_text() if self.__sklearn_is_fitted__() else repr(self)

    @property
    def _graph(self) -> Graph:
        self._require_fitted()
        return self._predictor

    def _keep(self, graph: Graph, named: bool) -> Self:
        self._schema = Schema(graph.names, ["category"] * len(graph.names), graph.states, named)
        self.n_features_in_ = len(graph.names)
        if named:
            self.feature_names_in_ = np.array(graph.names, object)
        self._predictor = graph
        return self

    def _given_parents(self, names: list[str], named: bool) -> list[list[int]]:
        parents: list[list[int]] = [[] for _ in names]
        for edge in self.edges:
            parent, child = (_number_of(name, names, named) for name in edge)
            if parent not in parents[child]:
                parents[child].append(parent)
        parents_first(names, parents)
        return parents

    def _observed(self, evidence: Mapping[str, Any] | None) -> dict[int, int]:
        """States by variable, as numbers. A missing value is no evidence."""
        self._check_parameters()
        (NONE | instance_of("a dict of states by variable", Mapping)).check("evidence", evidence)
        observed, graph = {}, self._graph
        for name, value in (evidence or {}).items():
            variable = _number_of(name, graph.names, self._schema.named)
            state = self._schema._matchers[variable].code(value)
            if state is not None:
                observed[variable] = state
            elif np.ndim(value) or not cells.is_missing(value):
                known = list_some(graph.states[variable], 8)
                raise InputError(f"{quote(value)} is not a state of {quote(name)}; choose from {known}")
        return observed

    def _check_loaded(self) -> None:
        graph, schema = vars(self).get("_predictor"), vars(self).get("_schema")
        if not isinstance(graph, Graph) or not isinstance(schema, Schema):
            raise InputError("its BayesianNetwork lacks a graph or a schema")
        agrees = (schema.names, schema.categories) == (graph.names, graph.states) and all(schema.categorical)
        self._require_loaded(agrees, "schema")
        self._rules["max_megabytes"].check("max_megabytes", self.max_megabytes)


def _files() -> Any:
    """A lazy seam: files belong to a later layer."""
    return import_module("fivefold.data.files")


def _number_of(name: Any, names: list[str], named: bool) -> int:
    """The columns of a bare matrix also go by position."""
    text = f"x{name}" if not named and isinstance(name, int | np.integer) else str(name)
    if text in names:
        return names.index(text)
    advice = f"did you mean {guess!r}?" if (guess := nearest(text, names)) else f"there are {list_some(names, 8)}"
    raise InputError(f"there is no variable {quote(name)}; {advice}")


def _states_of(column: Column) -> list[Any]:
    states = sorted_levels(column)
    if not states:
        raise InputError(f"column {column.name!r} is empty; leave it out")
    has_fractions = any(isinstance(state, float) and not state.is_integer() for state in states)
    if len(states) > (_MOST_FRACTIONAL_STATES if has_fractions else _MOST_STATES):
        raise InputError(
            f"column {column.name!r} has {len(states):,} different values, and each would be a state; cut it into "
            "ranges, or leave it out"
        )
    return states


def _codes(schema: Schema, table: Any) -> Any:
    """(variables, rows), with the number of states for a missing cell."""
    matrix = schema.encode(table)
    np.copyto(matrix, [*map(len, schema.categories)], where=np.isnan(matrix))
    return matrix.T.astype(np.int32, order="C")
