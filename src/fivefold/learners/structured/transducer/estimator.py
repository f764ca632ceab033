"""The joint-sequence model (Bisani and Ney, 2008; Novak, Minematsu and Hirose, 2016).

Each pair is cut into units of one source symbol and the target symbols that it gives (`alignment`). An n-gram model
learns which units follow which (`ngrams`), and a new source gets the likeliest units that spell it (`beam`).

So the output keeps the order of the input. It suits spelling and sound, or two scripts; it cannot translate.
"""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import Rule, one_of, real, whole
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.learners.structured.sequences import as_list, coded, require_paired, sorted_symbols, starts_of
from fivefold.learners.structured.transducer.alignment import Pairs, aligned, numbered_chunks, spans_of_units
from fivefold.learners.structured.transducer.joint import WIDEST_BEAM, JointSequences, as_symbols, separator_of
from fivefold.learners.structured.transducer.ngrams import FIRST_SYMBOL, NgramTrie
from fivefold.metrics._sequences import edit_error_rate

_LONGEST_CHUNK = 12
_SHARE_TO_ALIGN = 0.995
_ALIGNMENTS_SHARE_OF_THE_TIME = 0.6


class SequenceTransducer(Estimator):
    """Rewrites a sequence as another of any length, in the same order.

    A sequence is a list of symbols, or a text: of symbols between spaces if most have spaces, and otherwise of
    characters. Predictions come in the form of `y`. `order` is the n of the n-grams. `max_output` is the most symbols
    that one source symbol may give; a pair that needs more is left out. `max_iter` and `tol` are for the alignment.
    `beam_width` is how many partial answers the search keeps.

    Fitted: `max_output_`, `n_left_out_`, `n_iter_` and `log_likelihoods_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "order": whole(1, 20),
        "max_output": whole(1, _LONGEST_CHUNK) | one_of("auto"),
        "beam_width": whole(1, WIDEST_BEAM),
        "max_iter": whole(1),
        "tol": real(0),
    }
    _predictor: JointSequences

    def __init__(
        self,
        *,
        order: int = 7,
        max_output: int | str = "auto",
        beam_width: int = 20,
        max_iter: int = 30,
        tol: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the sources `X` and their targets `y`."""
        self._forget_fit()
        self._check_parameters()
        X, y = as_list("X", X, "sequences"), as_list("y", y, "sequences")
        require_paired(X, y, item_by_item=False)
        separators = [separator_of(X), separator_of(y)]
        sources, targets = self._alignable(as_symbols("X", X, separators[0]), as_symbols("y", y, separators[1]))
        alphabet = sorted_symbols("X", sources)
        target_alphabet = [None, *sorted_symbols("y", targets)]  # None ends each target
        targets = [[*target, None] for target in targets]
        target_codes = coded(targets, target_alphabet)
        chunks = numbered_chunks(target_codes, self.max_output_)
        pairs = Pairs(starts_of(sources), coded(sources, alphabet), starts_of(targets), chunks, int(chunks.max()) + 1)

        with deadline.within(_ALIGNMENTS_SHARE_OF_THE_TIME * deadline.remaining()):
            units, self.log_likelihoods_ = aligned(pairs, self.max_iter, self.tol, thread_count(self.n_jobs))
        kinds, units = np.unique(units, return_inverse=True)
        trie = NgramTrie.learn(FIRST_SYMBOL + units, pairs.starts, self.order)

        firsts = (FIRST_SYMBOL + np.searchsorted(kinds, np.arange(len(alphabet) + 1) * pairs.n_chunks)).astype(np.int32)
        outputs = [[target_alphabet[code] for code in target_codes[span]] for span in spans_of_units(pairs, kinds)]
        self.n_iter_ = len(self.log_likelihoods_)
        self._predictor = JointSequences(alphabet, firsts, [[], [], *outputs], separators, int(self.beam_width), trie)
        return self

    def _alignable(self, sources: list[list[Any]], targets: list[list[Any]]) -> tuple[list[list[Any]], list[list[Any]]]:
        """Settle `max_output_`, and keep the pairs that it allows."""
        n, m = (np.array(list(map(len, side))) for side in (sources, targets))
        if not n.any():
            raise InputError("X has no symbols to learn from")
        # Where symbols give several each, as Chinese characters give letters, some give well over the mean of any pair.
        needed = math.ceil(np.quantile(ratios := m[n > 0] / n[n > 0], _SHARE_TO_ALIGN)) + 2 * (np.median(ratios) > 1.5)
        self.max_output_ = int(np.clip(needed, 2, _LONGEST_CHUNK) if self.max_output == "auto" else self.max_output)
        kept = np.flatnonzero((n > 0) & (m <= n * self.max_output_)).tolist()
        self.n_left_out_ = int(np.count_nonzero(n + m)) - len(kept)
        fault = f"{self.n_left_out_:,} of {len(n):,} targets have over {self.max_output_} symbols a source symbol"
        if not kept:
            raise InputError(f"{fault}; raise max_output, or swap the two sides")
        if self.n_left_out_:
            warn_user(f"{fault}, and are left out")
        return [sources[at] for at in kept], [targets[at] for at in kept]

    def predict(self, X: Any) -> list[Any]:
        """The likeliest target of each source. A symbol that was never seen gives nothing, with a warning."""
        outputs, separator = self._rewritten(X), self._predictor.separators[1]
        return outputs if separator is None else list(map(separator.join, outputs))

    def score(self, X: Any, y: Any) -> float:
        """One less the edits that the predictions need, for each true symbol."""
        outputs = self._rewritten(X)
        truth = as_symbols("y", as_list("y", y, "sequences"), self._predictor.separators[1])
        return 1 - edit_error_rate(truth, outputs)

    def _rewritten(self, X: Any) -> list[list[Any]]:
        self._require_fitted()
        return self._predictor.rewritten(as_list("X", X, "sequences"), thread_count(self.n_jobs), warn_user)

    def _check_loaded(self) -> None:
        self._require_loaded(isinstance(vars(self).get("_predictor"), JointSequences), "kind")
