"""Each column's contribution to each prediction of a trained model.

Every member of the ensemble is explained in the best way that it allows, and in the units of the prediction. The
ensemble is their weighted mean, and so are its contributions.
"""

from functools import partial
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.core.threads import usable_cores
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.learners.rules.multiway_tree import MultiwayTree
from fivefold.metrics._inputs import Floats
from fivefold.model.blend import Blend
from fivefold.model.explanation import effort, exact, links, reference
from fivefold.model.explanation.parts import Explainer, Parts, Setting, count_rows
from fivefold.model.explanation.players import by_input, places_in_inputs, players_of
from fivefold.model.explanation.sampling import by_sampling
from fivefold.model.predictors import Constant, Encoded, Unskewed

_MOST_BACKGROUND_ROWS = 2000
_MOST_BACKGROUND_CELLS = 2**20


def scale_of(predictor: Predictor) -> str:
    return "target" if predictor.n_outputs == 1 else "probability"


def explainer_of_model(predictor: Predictor, columns: InputColumns, background: Inputs | None = None) -> Explainer:
    """Its players are `columns.names`. Without a background it makes one up."""
    if background is None:
        rows = reference.made_up_rows(predictor, columns)
    else:
        most = min(_MOST_BACKGROUND_ROWS, _MOST_BACKGROUND_CELLS // background.width)
        rows = reference.shuffled(background, most)
    places = places_in_inputs(columns)
    setting = Setting(rows, background is not None, np.arange(len(places)), len(places), usable_cores())
    explainer = explainer_of_outputs(predictor, setting)
    return explainer.then(lambda parts: parts._replace(contributions=parts.contributions.take(places, axis=1)))


def gathered(explainer: Explainer, X: Any) -> tuple[Floats, Floats]:
    """The baseline, and the contributions of all the rows in one array."""
    if not (n_rows := count_rows(X)):
        raise InputError("the data has no rows to explain")
    effort.require_time(n_rows, explainer.seconds)
    for rows, parts in explainer.by_blocks(X):
        if not rows.start:
            effort.require_room(n_rows, parts.contributions[0].size)
            contributions = np.empty((n_rows, *parts.contributions.shape[1:]))
        contributions[rows] = parts.contributions
    return parts.baseline, contributions


def explainer_of_outputs(predictor: Predictor, setting: Setting) -> Explainer:
    """Of what `predict` gives."""
    learner, link = reference.unwrapped(predictor), partial(links.linked, predictor)
    is_curved = isinstance(predictor, Unskewed) or links.ends_in_softmax(learner)
    if isinstance(learner, Encoded):
        return _of_blend(Blend([learner.encoding], [learner.learner], [0], np.ones(1)), setting).then(link)
    if isinstance(learner, Blend):
        return _of_blend(learner, setting).then(link)
    if isinstance(learner, Constant):
        return _of_constant(learner, setting.n_players).then(link)
    if isinstance(learner, LinearPredictor):
        scores = exact.of_plane(learner, setting)
        return links.linked_from_background(predictor, scores, setting) if is_curved else scores.then(link)
    if isinstance(learner, TreeEnsemble | MultiwayTree):
        # Trees have counted the training rows, which is better than any guess at them.
        scores = exact.of_trees(learner, setting)
        if is_curved and setting.is_given:
            return links.linked_from_background(predictor, scores, setting)
        return (scores.centred(setting) if setting.is_given else scores).then(link)
    return by_sampling(predictor, setting)  # with the steps around it, so that it needs no link


def _of_constant(constant: Constant, n_players: int) -> Explainer:
    def parts(X: Any) -> Parts:
        outputs = np.tile(constant.outputs, (count_rows(X), 1))
        return Parts(constant.outputs, np.zeros((len(outputs), n_players, constant.n_outputs)), outputs)

    return Explainer(parts, effort.seconds_to_predict(constant), n_players * constant.n_outputs)


def _of_blend(blend: Blend, setting: Setting) -> Explainer:
    members: dict[Encoding, list[tuple[float, Explainer]]] = {}
    for number, encoding in enumerate(blend.encodings):
        background, n_players = encoding.apply(setting.background), encoding.n_inputs + len(encoding.calendar.gaps)
        encoded = setting._replace(background=background, players=players_of(encoding), n_players=n_players)
        members[encoding] = [
            (weight, explainer_of_outputs(learner, encoded._replace(weight=weight, seed=seed)))
            for seed, (learner, source, weight) in enumerate(
                zip(blend.learners, blend.sources, blend.weights, strict=True)
            )
            if source == number
        ]

    def parts(X: Inputs) -> Parts:
        baseline, outputs = np.zeros(blend.n_outputs), np.zeros((len(X), blend.n_outputs))
        contributions = np.zeros((len(X), blend.n_inputs, blend.n_outputs))
        for encoding, explainers in members.items():
            features = encoding.apply(X)
            for weight, explainer in explainers:
                own = explainer.parts(features)
                baseline += weight * own.baseline
                contributions += weight * by_input(encoding, own.contributions)
                outputs += weight * own.outputs
        return Parts(baseline, contributions, outputs)

    every = [explainer for explainers in members.values() for _, explainer in explainers]
    return Explainer(parts, sum(one.seconds for one in every), max(one.cells for one in every))
