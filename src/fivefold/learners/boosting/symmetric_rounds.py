"""Many rounds of symmetric boosting in one kernel, since on a small table a round is quicker than a call."""

from typing import NamedTuple

from fivefold.core.kernel import kernel
from fivefold.core.random import draw
from fivefold.core.simd import clear
from fivefold.core.spans import Bytes, Float32Matrix, Float64Matrix, Float64s, Int32s
from fivefold.engines.losses import SQUARED
from fivefold.engines.trees.binning import Binned
from fivefold.engines.trees.symmetric.expand import Symmetric
from fivefold.engines.trees.symmetric.grow import Room, Shape, grow_symmetric
from fivefold.learners.boosting.gradients import Sheet, error_gradients, logistic_gradients, softmax_gradients


class Fit(NamedTuple):
    """A loss as the kernel sees it. At most one kind of labels is not empty."""

    sheet: Sheet
    scores: Float64Matrix
    two_labels: Bytes
    many_labels: Int32s
    normalisers: Float64s
    gradients: Float32Matrix  # a row for each output
    hessians: Float64s  # by leaf
    rate: float
    largest_step: float


@kernel
def run_rounds(binned: Binned, shape: Shape, room: Room, fit: Fit, trees: Symmetric, seed: int, first: int) -> None:
    """Fill `trees`, which start as zeros, and move the scores. `first` is the number of rounds before these."""
    n_outputs, n_rows, weights = len(fit.scores), len(room.leaves), fit.sheet.weights
    for tree in range(len(trees.features)):
        for output in range(n_outputs):
            sheet = Sheet(fit.sheet.shard, weights, fit.gradients[output], fit.sheet.stripe_sums)
            if len(fit.many_labels):
                softmax_gradients(sheet, fit.scores, fit.many_labels, fit.normalisers, output)
            elif len(fit.two_labels):
                logistic_gradients(sheet, fit.scores[0], fit.two_labels)
            else:
                error_gradients(sheet, fit.scores[0], SQUARED, 0.0)
        tree_seed, values, cover = draw(seed, first + tree), trees.values[tree], trees.cover[tree]
        grow_symmetric(binned, shape, room, weights, fit.gradients, tree_seed, trees.features[tree], trees.cuts[tree])
        for row in range(n_rows):
            cover[room.leaves[row]] += weights[row]
        for output in range(n_outputs):
            pairs, scores, steps = fit.gradients[output], fit.scores[output], values[output:]
            clear(fit.hessians)
            for row in range(n_rows):
                leaf, gradient, hessian = room.leaves[row], pairs[2 * row], pairs[2 * row + 1]
                steps[leaf * n_outputs] -= gradient
                fit.hessians[leaf] += hessian
            for leaf in range(len(cover)):
                step = steps[leaf * n_outputs] / (fit.hessians[leaf] + shape.l2 + 1e-12)
                steps[leaf * n_outputs] = fit.rate * min(max(step, -fit.largest_step), fit.largest_step)
            for row in range(n_rows):
                scores[row] += steps[room.leaves[row] * n_outputs]
