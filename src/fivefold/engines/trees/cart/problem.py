"""What the CART kernels work on.

Gini impurity is the squared error of one-hot targets, and entropy their Poisson deviance. So a classifier is a
regressor of indicators, and three criteria serve both.
"""

from typing import NamedTuple

from fivefold.core.spans import Bytes, Float64Matrix, Float64s, Int32s, Int64s
from fivefold.engines.trees.binning import Binned

SQUARED, DEVIANCE, ABSOLUTE = range(3)

# The statistics of some rows are a vector. For squared or absolute error of one column, the common case, it has the
# four lanes below. Otherwise it is *wide*: a weighted sum for each column or class follows, padded to whole vectors.
COUNT, WEIGHT, SUM, SQUARES, WIDE_SUMS = range(5)


class Problem(NamedTuple):
    binned: Binned
    by_row: Bytes  # the byte codes again, row by row and padded; or none
    targets: Float64Matrix  # a row for each row of X
    weights: Float64s
    criterion: int
    one_hot: bool  # the single target is an index among `n_sums` classes
    n_sums: int
    width: int  # of a vector of statistics
    on_bins: bool  # so the best split need not be told from one a millionth worse


class Limits(NamedTuple):
    max_depth: int
    max_leaves: int  # 0 for no limit, and then growth is depth first
    min_rows_to_split: int
    min_rows: int
    min_weight: float
    min_gain: float
    features_a_node: int
    random_cuts: bool


class Scratch(NamedTuple):
    """For a node of up to n rows. A key is a code in its high half, and a row's place or a bin in its low half."""

    entries: Float64s  # the four lanes of each of the node's rows
    histogram: Float64s  # statistics by code; zero between uses
    packed: Int64s  # the rows and the histogram of `quick`
    packed_histogram: Int64s
    marks: Bytes  # by code, or by row; zero between uses
    places: Int32s  # with rare features: each of the node's rows has its place here, and other rows have anything
    is_present: Bytes  # by rare feature; zero between uses
    keys: Int64s
    spare_keys: Int64s
    spare_rows: Int32s
    total: Float64s  # the node's statistics
    left: Float64s
    features: Int64s  # all of them in order, between uses
    levels: Int64s  # the keys of a node's categories
    ranks: Int32s  # by code
    partial_sums: Float64s  # for the absolute error, as are these
    losses: Float64s


class Node(NamedTuple):
    rows: Int32s
    loss: float
    margin: float  # gains closer than this count as equal, and the first wins
    seed: int


class Split(NamedTuple):
    bar: float  # what another split's gain must exceed: this one's, plus the margin
    feature: int  # or LEAF
    rule: int
    cut: int  # the highest code that goes left; for a category set, the number of codes listed
    following: int  # the lowest code that goes right, or 0 if only missing values do
    drawn: float  # a threshold drawn at random, or NaN
