"""The words of a text column that go with the target. Chinese has no spaces, so there any short run is a word."""

import re
from collections import Counter
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from fivefold.data.sampling import some_rows
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Flags
from fivefold.report.page.blocks import Bar, Bars, Figure, Gallery, Panel
from fivefold.report.page.features import Feature
from fivefold.report.page.language import Language, name_of, percent
from fivefold.report.page.sheet import Sheet

_IDEOGRAPHS = "\u3040-\u9fff"
_WORD = re.compile(rf"[^\W\d_{_IDEOGRAPHS}]{{2,}}")
_RUNS = [re.compile(rf"(?=([{_IDEOGRAPHS}]{{{length}}}))") for length in (2, 3, 4)]
_MOST_COLUMNS, _MOST_CHARACTERS, _LONGEST_TEXT = 3, 200_000, 400
_MOST_TRIED, _MOST_SHOWN = 2000, 10
_FEWEST_ROWS = 8  # that hold the word, and for classes are of one class
_FALSE_FINDINGS = 0.05
_MOST_SHARED = 0.8  # of the rows of two words that are both shown


class Telling(NamedTuple):
    word: str
    rows: Flags  # that hold it
    code: int  # the class that it points to; 0 for a number


def telling_words(texts: list[str], y: Floats, weights: Floats, n_classes: int) -> list[Telling]:
    """Those whose rows differ from the rest by more than chance would make any of so many (Bonferroni)."""
    held = [{word for pattern in (_WORD, *_RUNS) for word in pattern.findall(text.lower())} for text in texts]
    sizes = Counter(word for words in held for word in words)
    common = [word for word, size in sizes.items() if _FEWEST_ROWS <= size <= len(texts) - _FEWEST_ROWS]
    # Longer first, so that a phrase stands for its pieces.
    tried = sorted(common, key=lambda word: (-sizes[word], -len(word), word))[:_MOST_TRIED]
    if not tried or y.min() == y.max():
        return []
    places, holds = {word: at for at, word in enumerate(tried)}, np.zeros((len(tried), len(texts)), bool)
    for row, words in enumerate(held):
        holds[[places[word] for word in words if word in places], row] = True
    scores = _z_scores(holds, y, weights / weights.sum(), n_classes)
    critical, best = NormalDist().inv_cdf(1 - _FALSE_FINDINGS / scores.size / 2), scores.max(axis=1)
    found: list[Telling] = []
    for at in np.argsort(-best, kind="stable")[: np.count_nonzero(best > critical)]:
        word, rows = tried[at], holds[at]
        if all((rows & one.rows).sum() < _MOST_SHARED * (rows | one.rows).sum() for one in found):
            found.append(Telling(word, rows, int(scores[at].argmax())))
        if len(found) == _MOST_SHOWN:
            break
    return found


def _z_scores(holds: Flags, y: Floats, shares: Floats, n_classes: int) -> Floats:
    """For each word and class, its excess in the word's rows over the standard error; for a number, its size."""
    words, rows = holds.nonzero()
    masses, squares = (np.bincount(words, values[rows], len(holds)) for values in (shares, shares**2))
    noise = np.sqrt(squares * (1 - masses) ** 2 + (shares @ shares - squares) * masses**2)[:, None]
    if not n_classes:
        centred = y - shares @ y
        centred /= np.abs(centred).max()
        return np.abs(np.bincount(words, (shares * centred)[rows]))[:, None] / noise / np.sqrt(shares @ centred**2)
    codes, shape = y.astype(np.intp), (len(holds), n_classes)
    priors, cells = np.bincount(codes, shares, n_classes), words * n_classes + codes[rows]
    joint, hits = (np.bincount(cells, by, len(holds) * n_classes).reshape(shape) for by in (shares[rows], None))
    spread = np.sqrt(np.maximum(priors * (1 - priors), 1e-300))
    return np.where(hits >= _FEWEST_ROWS, (joint - masses[:, None] * priors) / noise / spread, 0)


def words_figure(sheet: Sheet, say: Language) -> Figure | None:
    features = [one for one in sheet.ranked if one.texts is not None and len(one.present)][:_MOST_COLUMNS]
    if sheet.target is None or not features:
        return None
    panels = [panel for one in features if (panel := _panel(one, _MOST_CHARACTERS // len(features), sheet, say))]
    if sheet.positive is not None:
        guide = say("words-binary-guide", label=sheet.target.show(sheet.positive, say))
    else:
        guide = say("words-classes-guide" if sheet.target.levels else "words-numbers-guide")
    title = say("words-title", name=sheet.target.name)
    if len(panels) == 1:
        return Figure(title, guide, panels[0].body, note=panels[0].note, wide=True)
    return Figure(title, guide, Gallery(panels), wide=True) if panels else None


def _panel(feature: Feature, n_characters: int, sheet: Sheet, say: Language) -> Panel | None:
    assert sheet.target and sheet.truth
    rows = some_rows(sheet.n_rows, int(n_characters / feature.present.clip(40, _LONGEST_TEXT).mean()))
    target, y, weights = sheet.target, sheet.target.values[rows], sheet.truth.weights[rows]
    bars, overall = [], None
    for one in telling_words([feature.text(row, _LONGEST_TEXT) for row in rows], y, weights, len(target.levels)):
        values = y == (one.code if sheet.positive is None else sheet.positive) if target.levels else y
        mean = float(np.average(values[one.rows], weights=weights[one.rows]))
        label = say("word-rows", word=name_of(one.word), n=one.rows.sum())
        if target.levels and sheet.positive is None:
            label = f"{label} → {target.show(one.code, say)}"
        else:
            overall = float(np.average(values, weights=weights))
        text = percent(mean) if target.levels else target.show(mean, say)
        bars.append(Bar(label, mean, text, style="c0" if sheet.positive is None else "c1"))
    if not bars:
        return None
    drawn = Bars(bars, overall, reach=[1] * bool(target.levels), dots=not target.levels)
    return Panel(feature.name, drawn, say("words-note", name=feature.name, n=len(rows)))
