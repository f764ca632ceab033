"""Gradient boosting on shards. The search for splits runs here; the workers keep rows and return histograms.

A task's round trip takes tens of milliseconds, so each worker has one long-lived actor, which is called directly.
Histograms are integers, and add up the same however the shards are dealt. If a worker is lost, Dask makes its shards
again, and new actors repeat the orders so far, without their histograms. So the model is the same.
"""

import copy
import logging
import math
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import distributed
import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Classifier
from fivefold.base.parameters import seed_from
from fivefold.core.errors import InputError
from fivefold.core.spans import aligned_zeros
from fivefold.core.team import Member
from fivefold.core.threads import parallel_map, thread_count
from fivefold.distributed.cluster import POLL_SECONDS, Sealed, cancelling, raise_any_failure, result_of, wait_for
from fivefold.distributed.shards import Floats, Shards
from fivefold.engines.trees.bin_edges import number_bins
from fivefold.engines.trees.binning import Binned, coded
from fivefold.engines.trees.gradient import sharded
from fivefold.engines.trees.gradient.grow import COUNT, IDLE_STOP, LEFT, START, Limits
from fivefold.engines.trees.gradient.grower import Grower, GrownTree, limits_for
from fivefold.engines.trees.gradient.search import CATEGORY_ROWS, FEATURE
from fivefold.learners.boosting import losses

_log = logging.getLogger(__name__)

_MOST_LOSSES_IN_A_ROW = 5

Order = tuple[Any, ...]  # the name of a method of `_Shard`, and its arguments


class _Recipe(NamedTuple):
    """What makes a shard of its rows."""

    bins: list[tuple[Floats, Floats]]
    categorical: NDArray[np.bool_]
    mean_weight: float
    held_out_share: float
    seed: int


@dataclass
class _Coded:
    binned: Binned
    y: NDArray[Any]
    weights: NDArray[np.float32]  # negative where held out
    number: int

    def __sizeof__(self) -> int:
        return int(self.binned.codes.nbytes + self.y.nbytes + self.weights.nbytes)


def _code(X: Any, y: NDArray[Any], weights: Floats, number: int, recipe: _Recipe) -> _Coded:
    signs = np.where(np.random.default_rng([recipe.seed, number]).random(len(X)) < recipe.held_out_share, -1, 1)
    signed = losses.padded(signs * weights / recipe.mean_weight, np.float32)
    return _Coded(coded(X, recipe.bins, recipe.categorical, 1, by_row=True), y, signed, number)


class _Start(NamedTuple):
    """Where every shard's scores start."""

    n_classes: int  # 0 for regression
    baseline: Floats
    unit: float
    limits: Limits
    n_rows: int


class _Shard:
    def __init__(self, rows: _Coded, start: _Start) -> None:
        alone, n_rows = Member.alone(), len(rows.y)
        binned = rows.binned._replace(codes=np.require(rows.binned.codes, requirements="W"))
        grower = Grower(binned, rows.weights, n_rows, start.limits, 1).for_member(alone)
        self._grower, self._number, self._n_rows = (
            sharded.with_room(grower._replace(limits=start.limits)),
            rows.number,
            start.n_rows,
        )
        with np.errstate(all="ignore"):  # its own start, which may be of no rows, is replaced
            loss = (
                losses.LogLoss(rows.y, start.n_classes, rows.weights)
                if start.n_classes
                else losses.SquaredError(rows.y, rows.weights)
            )
        loss.scores[:] = (
            start.baseline[:, None]
            if start.n_classes
            else losses.padded((start.baseline - rows.y) / start.unit * (rows.weights[:n_rows] != 0), np.float64)
        )
        self._loss, self._share, self._sums = loss.for_member(alone, False), n_rows / start.n_rows, np.ones(2)
        self.fresh = np.zeros(0, np.int64)  # the nodes whose histograms are wanted

    def weigh(self) -> Sequence[float]:
        weights = self._loss.weights
        return weights.sum(where=weights > 0, dtype=np.float64), -weights.sum(where=weights < 0, dtype=np.float64)

    def write_gradients(self, output: int) -> Sequence[float]:
        return self._loss.write_gradients(output)

    def deal(self, sums: Floats, seed: int) -> None:
        sharded.deal_root(*self._grower[:3], self._grower.limits.row_fraction, seed, self._number)
        self._sums, self.fresh = sums, np.zeros(1, np.int64)

    def split(self, orders: sharded.Ints) -> None:
        self.fresh = np.empty(len(orders), np.int64)
        sharded.split_nodes(self._grower.shared, self._grower.own, orders, self._n_rows, self.fresh)

    def take_step(self, nodes: sharded.Ints, numbers: sharded.Ints, output: int, rate: float) -> None:
        nodes, grower = nodes.copy(), self._grower
        nodes[:, START : IDLE_STOP + 1] = grower.own.nodes[numbers, START : IDLE_STOP + 1]
        self._loss.take_step(grower, GrownTree(nodes, grower.own.listed), output, rate)
        splits = nodes[nodes[:, LEFT] != 0]
        grower.columns.note_splits(splits[:, FEATURE], splits[:, COUNT] * self._share)

    def add_to(self, histograms: sharded.Ints) -> None:
        _, shared, own, *_ = self._grower
        sharded.add_nodes(shared, own, self._loss.sheet.gradients, self._sums, self._n_rows, self.fresh, histograms)


class _Keeper:
    """The actor of one worker."""

    def __init__(self, start: Sealed, *rows: _Coded) -> None:
        self._shards = [_Shard(own, start.value) for own in rows]
        self._n_threads, self._n_done = thread_count(distributed.get_worker().state.nthreads), 0

    def follow(self, sealed: Sealed) -> Any:
        """The last order's answer from each shard, or the sum of their histograms. None if orders were missed."""
        n_before, orders, shape = sealed.value
        if n_before != self._n_done:
            return None
        self._n_done += len(orders)

        def work(first: int) -> tuple[dict[int, Any], Any]:
            answers, histograms = {}, shape and aligned_zeros(shape, np.int64)
            for shard in self._shards[first :: self._n_threads]:
                answers[shard._number] = [getattr(shard, name)(*arguments) for name, *arguments in orders][-1]
                if shape:
                    shard.add_to(histograms)
            return answers, histograms

        parts = parallel_map(work, range(min(self._n_threads, len(self._shards))), self._n_threads)
        return (
            sum(own for _, own in parts)
            if shape
            else Sealed({key: one for answers, _ in parts for key, one in answers.items()})
        )


class Crew:
    """The actors, and the orders so far. `n_exchanges` and `n_bytes`, of one worker's histograms, count the traffic."""

    def __init__(self, client: Any, rows: list[Any], sizes: list[int], start: _Start) -> None:
        self._client, self._rows, self._sizes, self._start = client, rows, sizes, start
        self._orders: list[Order] = []
        self._keepers: list[Any] = []  # futures of the actors
        self._actors: list[Any] = []
        self._n_sent = self.n_exchanges = self.n_bytes = 0

    def tell(self, *order: Any) -> None:
        """It goes with the next question."""
        self._orders.append(order)

    def totals(self, *order: Any) -> Floats:
        """Added up in the order of the shards."""
        answers = {key: one for sealed in self._exchange(order, None) for key, one in sealed.value.items()}
        return np.sum([answers[key] for key in sorted(answers)], axis=0)

    def histograms(self, shape: tuple[int, int], *order: Any) -> sharded.Ints:
        self.n_bytes += 8 * math.prod(shape)
        return np.sum(self._exchange(order, shape), axis=0)

    def _exchange(self, order: Order, shape: tuple[int, int] | None) -> list[Any]:
        self.tell(*order)
        self.n_exchanges += 1
        for _ in range(_MOST_LOSSES_IN_A_ROW):
            with suppress(OSError, CancelledError, _Lost):
                if not self._actors:
                    self._hire()
                message = Sealed((self._n_sent, self._orders[self._n_sent :], shape))
                answers = list(
                    map(self._answer, self._keepers, [self._asked(actor, message) for actor in self._actors])
                )
                self._n_sent = len(self._orders)
                return answers
            _log.info("A worker was lost; the others take over its rows")
            self.close()
        raise InputError("workers were lost again and again; give them more memory, or add some")

    def _asked(self, actor: Any, message: Sealed) -> Any:
        try:
            return actor.follow(message)
        except RuntimeError:
            raise _Lost from None

    def _answer(self, keeper: Any, call: Any) -> Any:
        while keeper.status == "finished":
            with suppress(TimeoutError):
                try:
                    answer = call.result(POLL_SECONDS)
                except KeyError:  # its worker no longer has the actor
                    break
                if answer is None:
                    break
                return answer
        raise _Lost

    def _hire(self) -> None:
        """Each worker keeps the shards that it has, up to its share of the rows."""
        client = self._client
        wait_for(client, self._rows)
        raise_any_failure(self._rows)
        threads, holders = client.nthreads(), client.who_has(self._rows)
        if not threads:
            raise _Lost
        room = {worker: count / sum(threads.values()) * sum(self._sizes) for worker, count in threads.items()}
        hands: dict[str, list[Any]] = {}
        for size, future in sorted(zip(self._sizes, self._rows, strict=True), key=lambda pair: -pair[0]):
            worker = max(
                [one for one in holders.get(future.key, ()) if room.get(one, 0) >= size / 2] or room,
                key=room.__getitem__,
            )
            hands.setdefault(worker, []).append(future)
            room[worker] -= size
        for worker, hand in hands.items():
            self._keepers.append(
                client.submit(_Keeper, Sealed(self._start), *hand, actor=True, workers=[worker], pure=False)
            )
        if not wait_for(client, self._keepers, lambda: hands.keys() <= client.nthreads().keys()):
            raise _Lost
        self._actors, self._n_sent = list(map(result_of, self._keepers)), 0

    def close(self) -> None:
        for keeper in self._keepers:
            keeper.release()
        self._keepers, self._actors = [], []


class _Lost(Exception):
    """An actor is gone."""


class _Remote:
    """Stands for both the grower and the loss in `rounds.boost`, as a team of one."""

    team_size, shares_rows, gradients = 1, False, None

    def __init__(self, crew: Crew, grower: Grower, loss: losses.Loss, n_rows: int) -> None:
        self._crew, self._loss, self.baseline, self.sheet = crew, loss, loss.baseline, self
        own = grower.for_member(Member.alone())
        shared = own.shared._replace(layout=own.shared.layout._replace(n_rows=n_rows))
        self._grower = sharded.with_room(own._replace(shared=shared, limits=crew._start.limits))

    def for_member(self, *_: Any) -> "_Remote":
        return self

    def write_gradients(self, output: int) -> list[float]:
        return self._crew.totals("write_gradients", output).tolist()

    def grow(self, _gradients: None, gradient_sum: float, hessian_sum: float, seed: int) -> GrownTree:
        sums, length = np.array([gradient_sum, hessian_sum]), self._grower.shared.histograms.shape[1]
        (root,) = self._crew.histograms((1, length), "deal", sums, seed)
        tree, self._numbers = sharded.grow_from_shards(
            self._grower, root, lambda orders: self._crew.histograms((len(orders), length), "split", orders), sums, seed
        )
        return tree

    def take_step(self, _grower: Any, tree: GrownTree, output: int, rate: float) -> None:
        """Here the steps only become the leaves' values, since there are no rows."""
        self._crew.tell("take_step", tree.nodes.copy(), self._numbers, output, rate)
        self._loss.take_step(self._grower, tree, output, rate)


def fit_boosting(estimator: Any, shards: Shards) -> None:
    sample, seed, n_rows = shards.sample, seed_from(estimator.random_state), sum(shards.sizes)
    loss, total = _loss_of_no_rows(estimator, shards)
    limits = estimator._limits(n_rows, mean_weight := total / shards.n_weighted, loss)
    masses = None if sample.weights is None or np.ptp(sample.weights) == 0 else sample.weights
    bins = parallel_map(
        lambda at: _bins(shards, at, masses, estimator.max_bins, limits), range(sample.X.shape[1]), thread_count(None)
    )
    fraction = estimator.validation_fraction
    share = (fraction if fraction < 1 else min(fraction / n_rows, 0.5)) * estimator._stops_early(n_rows)
    binned = coded(sample.X[:8], bins, sample.categorical, 1, by_row=True)
    grower = Grower(binned, np.zeros(8, np.float32), min(8, len(sample.X)), limits, 1)
    limits = limits_for(limits, n_rows, grower.limits.n_features)
    start = _Start(len(getattr(estimator, "classes_", ())), loss.baseline, loss.unit, limits, n_rows)
    rows = shards.mapped(_code, _Recipe(bins, sample.categorical, mean_weight, share, seed))
    with cancelling(rows), closing(Crew(shards.client, rows, shards.sizes, start)) as crew:
        fitted, held_out = crew.totals("weigh")
        if not fitted:
            raise InputError("early stopping has held out every row; use early_stopping=False")
        weighed = copy.copy(loss)
        weighed.weights = np.array([fitted, -held_out])
        estimator._boost(remote := _Remote(crew, grower, loss, n_rows), remote, weighed, binned, limits, seed, None)
    n_trees = estimator.n_iter_ * len(loss.baseline)
    _log.debug("Boosting's traffic", extra={"exchanges": crew.n_exchanges / n_trees, "bytes": crew.n_bytes / n_trees})


def _loss_of_no_rows(estimator: Any, shards: Shards) -> tuple[losses.Loss, float]:
    """With the baseline and the unit of all the rows; and their total weight."""
    if isinstance(estimator, Classifier):
        estimator.n_classes_ = n_classes = len(estimator.classes_)
        shares = losses.padded(shards.masses / shards.masses.sum(), np.float32)
        return losses.LogLoss(np.arange(n_classes, dtype=np.int32), n_classes, shares), float(shards.masses.sum())
    total, weighted, largest = shards.masses.tolist()
    loss = losses.SquaredError(np.array([largest]), losses.padded(np.ones(1), np.float32))
    loss.baseline = np.array([weighted / total])
    return loss, total


def _bins(shards: Shards, column: int, masses: Floats | None, max_bins: int, limits: Limits) -> tuple[Floats, Floats]:
    """Numbers by a sample of every shard, and categories by their counts in all."""
    if column not in shards.levels:
        X = shards.sample.X
        return number_bins(X, np.arange(len(X)), np.array([column]), masses, max_bins, 1)[0]
    rarest = min(CATEGORY_ROWS, limits.min_rows)
    levels = np.array(sorted(value for value, count in shards.levels[column].items() if count >= rarest), np.float64)
    return levels, levels
