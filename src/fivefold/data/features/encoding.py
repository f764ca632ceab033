"""All the features of a table, in the form that one kind of learner needs.

form     numbers              categories; if they are many    free text
trees    as they are          codes; target means instead     its length and scores
means    the same             the same, and ordered means     the same
dense    imputed and scaled   one-hot; target means too       the same
spans    over their ranges    the same                        the same
ranks    their normal scores  the same                        the same
ramps    scaled, and ramps    the same                        the same
sparse   as dense             the same                        its length and n-grams
codes    their quantiles      codes; those of target means    the quantiles of its length and scores
counts   those, one-hot       the same, one-hot               its length, likewise, and n-grams
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step
from fivefold.data.features.calendar import Calendar
from fivefold.data.features.curves import Ramps, Ranks
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.features.numeric import Numeric
from fivefold.data.features.quantiles import Quantiles
from fivefold.data.features.supervised import Floats, Supervision, TargetMeans, learn_text_scores
from fivefold.data.features.text import MOST_NGRAMS, Vocabulary
from fivefold.learners.linear.predictor import LinearPredictor

Form = Literal["trees", "means", "dense", "spans", "ranks", "ramps", "sparse", "codes", "counts"]

MOST_PLAIN_LEVELS = 32
_FEW_LEVELS = 4  # a tree can single each of them out, and needs no means
# The length of a row's n-gram weights. At 1, the usual penalty leaves a classifier of text far too unsure.
_NGRAM_LENGTH_FOR_CLASSES = 4.0
_ROWS_FOR_CURVES = 20_000
_MOST_DENSE_NGRAMS = 256  # where there is no target to score them by


class Learnt(NamedTuple):
    encoding: "Encoding"
    matrix: Any  # of the training rows; unlike `apply`, it has their target means and scores out of fold


@dataclass(eq=False)
class Encoding(Step):
    _kind: ClassVar[str] = "encoding"
    _version: ClassVar[int] = 2

    width: int  # of the inputs' matrix
    kept: NDArray[np.int64]  # its columns that go on as they are
    calendar: Calendar
    target_means: list[TargetMeans]
    vocabularies: list[Vocabulary]  # for each text
    text_scores: list[LinearPredictor]  # for each text, or for none
    ngram_length: float  # 0 unless the n-grams themselves are features, after all the others
    sparse: bool
    quantiles: Quantiles | None
    numeric: Numeric | None
    categorical: NDArray[np.bool_]  # for each feature, before `numeric`
    curves: Ranks | Ramps | None = None  # after `numeric`

    @classmethod
    def learn(cls, inputs: Inputs, kinds: list[Any], form: Form, supervision: Supervision | None) -> Learnt:
        """`kinds` are those of the columns of `inputs.X`."""
        X, for_trees = inputs.X, form in ("trees", "means", "codes", "counts")
        calendar = Calendar.learn(X, [column for column, kind in enumerate(kinds) if kind == "date"], for_trees)
        levels = {column: _count_levels(X[:, column]) for column, kind in enumerate(kinds) if kind == "category"}
        many = [column for column in levels if levels[column] > MOST_PLAIN_LEVELS]
        averaged = [column for column in levels if levels[column] > _FEW_LEVELS] if form == "means" else many
        means = [TargetMeans.learn(X, one, supervision, form == "means") for one in averaged] if supervision else []
        replaced = many if supervision and for_trees else []
        kept = [column for column, kind in enumerate(kinds) if kind != "date" and column not in replaced]

        is_sparse = form in ("sparse", "counts") and bool(inputs.texts)
        is_scored = not is_sparse and supervision is not None
        most = MOST_NGRAMS if is_sparse or is_scored else _MOST_DENSE_NGRAMS
        vocabularies = [Vocabulary.learn(texts, most) for texts in inputs.texts]
        ngrams = [vocabulary.apply(texts) for vocabulary, texts in zip(vocabularies, inputs.texts, strict=True)]
        scores = [learn_text_scores(matrix, supervision) for matrix in ngrams] if is_scored and supervision else []
        length = 0.0 if is_scored else _NGRAM_LENGTH_FOR_CLASSES if supervision and supervision.has_classes else 1.0

        steps = [step for step, _ in means], vocabularies, [step for step, _ in scores]
        encoding = cls(
            X.shape[1], np.array(kept, np.int64), calendar, *steps, length, is_sparse, None, None, np.empty(0, bool)
        )
        plain = encoding._plain(inputs, [values for _, values in (*means, *scores)])
        flags = [kinds[column] == "category" for column in kept] + [one and not for_trees for one in calendar.cyclic]
        encoding.categorical = np.array(flags + [False] * (plain.shape[1] - len(flags)))
        if form in ("codes", "counts"):
            encoding.quantiles = Quantiles.learn(plain, encoding.categorical)
            plain, encoding.categorical = encoding.quantiles.apply(plain), np.ones(plain.shape[1], bool)
        if form not in ("trees", "means", "codes"):
            encoding.numeric = Numeric.learn(plain, encoding.categorical, by_range=form == "spans")
        if form in ("ranks", "ramps") and encoding.numeric:
            scaled = encoding.numeric.apply(plain[:: 1 + len(plain) // _ROWS_FOR_CURVES])
            encoding.curves = (Ranks if form == "ranks" else Ramps).learn(scaled, len(encoding.numeric.numbers))
        return Learnt(encoding, encoding._finish(plain, ngrams))

    @property
    def n_inputs(self) -> int:
        return self.width + len(self.vocabularies)

    @property
    def n_dense(self) -> int:
        """The features but for the n-grams."""
        if self.numeric is None:
            return len(self.categorical)
        return self.numeric.n_outputs + (0 if self.curves is None else len(self.curves.owners))

    @property
    def n_outputs(self) -> int:
        return self.n_dense + sum(len(vocabulary.buckets) for vocabulary in self.vocabularies if self.ngram_length)

    @property
    def category_flags(self) -> NDArray[np.bool_]:
        """For each output, whether it is the code of a category."""
        flags = self.categorical if self.numeric is None else np.empty(0, bool)
        return np.pad(flags, (0, self.n_outputs - len(flags)))

    def apply(self, inputs: Inputs) -> Any:
        """A C-ordered or CSR matrix. It may be `inputs.X` itself."""
        ngrams = [vocabulary.apply(texts) for vocabulary, texts in zip(self.vocabularies, inputs.texts, strict=True)]
        predictions = [means.apply(inputs.X) for means in self.target_means]
        predictions += [step.scores(matrix) for step, matrix in zip(self.text_scores, ngrams, strict=False)]
        plain = self._plain(inputs, predictions)
        return self._finish(plain if self.quantiles is None else self.quantiles.apply(plain), ngrams)

    def _plain(self, inputs: Inputs, predictions: list[Floats]) -> Floats:
        added = [*self.calendar.apply(inputs.X), *(np.log1p(texts.lengths) for texts in inputs.texts), *predictions]
        kept = inputs.X if len(self.kept) == self.width else inputs.X.take(self.kept, axis=1)
        return np.column_stack([kept, *added]) if added else kept

    def _finish(self, plain: Floats, ngrams: list[Any]) -> Any:
        dense = plain if self.numeric is None else self.numeric.apply(plain)
        dense = dense if self.curves is None else self.curves.apply(dense)
        if not ngrams or not self.ngram_length:
            return dense
        from scipy import sparse

        blocks = [sparse.csr_array(dense), *(matrix * self.ngram_length for matrix in ngrams)]
        whole = sparse.hstack(blocks, format="csr", dtype=np.float32 if self.sparse else np.float64)
        return whole if self.sparse else whole.toarray()

    def takes(self, columns: InputColumns) -> bool:
        return (self.width, len(self.vocabularies)) == (len(columns.schema.names), len(columns.text_names))

    def names(self, columns: InputColumns, shown: dict[str, str]) -> list[str]:
        """Of the outputs, from the name to show for each column."""
        inputs, texts = ([shown[name] for name in names] for names in (columns.schema.names, columns.text_names))
        names = [inputs[column] for column in self.kept] + self.calendar.names(inputs)
        names += [f"{name}: length" for name in texts]
        for means in self.target_means:
            names += _numbered(f"{inputs[means.column]}: target mean", means.means.shape[1])
        for name, step in zip(texts, self.text_scores, strict=False):
            names += _numbered(f"{name}: score", step.n_outputs)
        if self.numeric is not None:
            levels = [columns.schema.levels(column) for column in self.kept]
            names = self.numeric.names(names, levels if self.quantiles is None else self.quantiles.levels(levels))
        if self.curves is not None:
            names += [f"{names[owner]}: ramp {number}" for number, owner in enumerate(self.curves.owners, 1)]
        for name, vocabulary in zip(texts, self.vocabularies if self.ngram_length else (), strict=False):
            names += [f"{name}: n-gram {bucket}" for bucket in vocabulary.buckets]
        return names

    def _check(self) -> None:
        self._require_array("kept", np.int64, (None,))
        parts: dict[Any, Any] = {
            Calendar: [self.calendar],
            Numeric | None: [self.numeric],
            Vocabulary: self.vocabularies,
            Ranks | Ramps | None: [self.curves],
        }
        parts |= {TargetMeans: self.target_means, LinearPredictor: self.text_scores, Quantiles | None: [self.quantiles]}
        self._require(all(isinstance(step, kind) for kind in parts for step in parts[kind]), "a part of another kind")
        columns = [*self.kept, *self.calendar.columns, *(means.column for means in self.target_means)]
        in_range = all(0 <= column < self.width and not isinstance(column, bool) for column in columns)
        self._require(in_range, "a column out of range")
        sizes = [len(vocabulary.buckets) for vocabulary in self.vocabularies]
        self._require([step.n_inputs for step in self.text_scores] in ([], sizes), "scores that do not fit its texts")
        added = [means.means.shape[1] for means in self.target_means] + [len(step.slopes) for step in self.text_scores]
        n_plain = len(self.kept) + self.calendar.n_outputs + len(sizes) + sum(added)
        self._require_array("categorical", np.bool_, (n_plain,))
        self._require(self.quantiles is None or len(self.quantiles.edges) == n_plain, "edges for other columns")
        self._require(self.numeric is None or self.numeric.n_inputs == n_plain, "parts that do not fit together")
        if self.curves is not None:
            self._require(self.numeric and self.curves.n_numbers == len(self.numeric.numbers), "curves of no numbers")


def _count_levels(codes: Floats) -> int:
    present = codes[~np.isnan(codes)].astype(np.intp)
    return int(np.count_nonzero(np.bincount(present)))


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name} {number}" for number in range(1, count + 1)]
