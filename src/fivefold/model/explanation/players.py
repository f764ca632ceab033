"""Which of the table's columns each feature is made from."""

import numpy as np
from numpy.typing import NDArray

from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns
from fivefold.metrics._inputs import Floats


def players_of(encoding: Encoding) -> NDArray[np.intp]:
    """For each feature, its place in `Inputs`. The days between two dates are a further player, after those."""
    texts, calendar = range(encoding.width, encoding.n_inputs), encoding.calendar
    plain = [*encoding.kept, *(column for column, _ in calendar.parts)]
    plain += [*range(encoding.n_inputs, encoding.n_inputs + len(calendar.gaps)), *texts]
    for means in encoding.target_means:
        plain += [means.column] * means.means.shape[1]
    for text, scores in zip(texts, encoding.text_scores, strict=False):
        plain += [text] * scores.n_outputs
    players = np.array(plain, np.intp)
    if encoding.numeric is not None:
        players = players[np.append(encoding.numeric.numbers, encoding.numeric.indicated)]
    if encoding.curves is not None:
        players = np.append(players, players[encoding.curves.owners])
    if encoding.ngram_length:
        sizes = [len(vocabulary.buckets) for vocabulary in encoding.vocabularies]
        players = np.append(players, np.repeat(np.array(texts, np.intp), np.array(sizes, np.intp)))
    return players


def by_input(encoding: Encoding, contributions: Floats) -> Floats:
    """Two dates share the contribution of the days between them equally. Overwrites `contributions`."""
    for player, dates in enumerate(encoding.calendar.gaps, encoding.n_inputs):
        contributions[:, list(dates)] += contributions[:, [player]] / 2
    return contributions[:, : encoding.n_inputs]


def places_in_inputs(columns: InputColumns) -> list[int]:
    """For each of `columns.names`. `Inputs` has the texts last."""
    places = {name: place for place, name in enumerate([*columns.schema.names, *columns.text_names])}
    return [places[name] for name in columns.names]
