"""Scores of tags, spans, trees and rewritten sequences. A sequence is the unit of their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.metrics._figure import Figure, estimator_of, metric, ratio_of

_OPENS, _CLOSES, _WITHIN = "BSU", "ESUL", "IM"


def _paired(y_true: Any, y_pred: Any, *, same_lengths: bool) -> list[tuple[Any, Any]]:
    sides = [list(side) if np.iterable(side) and not isinstance(side, str) else [None] for side in (y_true, y_pred)]
    if not all(
        hasattr(one, "__len__") and not (same_lengths and isinstance(one, str)) for side in sides for one in side
    ):
        raise InputError("y_true and y_pred must each be a list of sequences")
    if len(sides[0]) != len(sides[1]):
        raise InputError(f"y_true has {len(sides[0]):,} sequences, but y_pred has {len(sides[1]):,}")
    pairs = list(zip(*sides, strict=True))
    for at, (truth, predicted) in enumerate(pairs if same_lengths else ()):
        if len(truth) != len(predicted):
            raise InputError(f"y_true[{at}] has {len(truth):,} tokens, but y_pred[{at}] has {len(predicted):,}")
    return pairs


@metric
def token_accuracy(y_true: Any, y_pred: Any) -> Figure:
    """The share of tokens with the right tag, from a list of tags for each sentence."""
    pairs = _paired(y_true, y_pred, same_lengths=True)
    hits = [sum(a == b for a, b in zip(*pair, strict=True)) for pair in pairs]
    return ratio_of(hits, [len(truth) for truth, _ in pairs], "there are no tokens")


def marks_spans(tags: Sequence[Any]) -> bool:
    """Whether these are all like B-LOC, I-LOC and O; or like the B, M, E and S of word segmentation."""
    return all(tag == "O" or _parts(tag)[0] for tag in tags) and any(_parts(tag)[0] in ("B", "I") for tag in tags)


def _parts(tag: Any) -> tuple[str, str]:
    text = str(tag)
    return (text[0], text[2:]) if text[:1] in [*_OPENS, *_CLOSES, *_WITHIN] and text[1:2] in "-_" else ("", "")


def spans_of(tags: Sequence[Any]) -> list[tuple[int, int, str]]:
    """Each span's start, end and kind. As in CoNLL's scorer, an inner tag that continues nothing opens a span."""
    spans, is_open = list[tuple[int, int, str]](), False
    for at, (mark, kind) in enumerate(map(_parts, tags)):
        if mark and is_open and mark not in _OPENS and kind == spans[-1][2]:
            spans[-1] = spans[-1][0], at + 1, kind
        elif mark:
            spans.append((at, at + 1, kind))
        is_open = bool(mark) and mark not in _CLOSES
    return spans


@metric
def span_f1_score(y_true: Any, y_pred: Any) -> Figure:
    """F1 of the spans that tags such as B-LOC and I-LOC mark (BIO, BIOES, BMES or BILOU): ends and kind must match."""
    spans = [(set(spans_of(truth)), set(spans_of(ours))) for truth, ours in _paired(y_true, y_pred, same_lengths=True)]
    return ratio_of([2 * len(a & b) for a, b in spans], [len(a) + len(b) for a, b in spans], "the tags mark no spans")


@metric
def attachment_score(y_true: Any, y_pred: Any, *, labelled: bool = False) -> Figure:
    """Of parsed sentences, the share of words with the right head (UAS); if `labelled`, and the right label (LAS)."""

    def arcs(sentence: Any) -> list[Any]:
        if len(sentence) and (getattr(sentence, "heads", None) is None or (labelled and sentence.labels is None)):
            raise InputError("every sentence needs its heads and labels")
        return list(zip(sentence.heads or (), (sentence.labels if labelled else sentence.heads) or (), strict=True))

    pairs = [(arcs(truth), arcs(ours)) for truth, ours in _paired(y_true, y_pred, same_lengths=True)]
    return estimator_of(token_accuracy)([truth for truth, _ in pairs], [ours for _, ours in pairs])


def edit_distance(first: Sequence[Any], second: Sequence[Any]) -> int:
    """The fewest insertions, deletions and substitutions that turn `first` into `second` (Levenshtein, 1966)."""
    row = list(range(len(second) + 1))
    for done, symbol in enumerate(first, 1):
        corner, row[0] = row[0], done
        for at, other in enumerate(second, 1):
            corner, row[at] = row[at], min(row[at] + 1, row[at - 1] + 1, corner + (symbol != other))
    return int(row[-1])


@metric
def edit_error_rate(y_true: Any, y_pred: Any) -> Figure:
    """The edits that the predictions need, for each true symbol: the phoneme or character error rate.

    A text is a sequence of characters, so split one of phonemes or words first.
    """
    pairs = _paired(y_true, y_pred, same_lengths=False)
    edits = [0 if list(truth) == list(ours) else edit_distance(truth, ours) for truth, ours in pairs]
    return ratio_of(edits, [len(truth) for truth, _ in pairs], "the true sequences are empty", "size")


@metric
def sequence_error_rate(y_true: Any, y_pred: Any) -> Figure:
    """The share of sequences with any mistake."""
    wrong = [list(truth) != list(ours) for truth, ours in _paired(y_true, y_pred, same_lengths=False)]
    return ratio_of(wrong, np.ones(len(wrong)), "there are no sequences")
