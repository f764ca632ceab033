"""The graph of a Bayesian network, or of a naive or tree-augmented Bayes classifier."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from fivefold.base.cells import as_text
from fivefold.base.parameters import whole
from fivefold.core.errors import InputError
from fivefold.learners.bayes.classifier import BayesClassifier
from fivefold.learners.bayes.network import BayesianNetwork
from fivefold.learners.bayes.tan import TANClassifier
from fivefold.metrics._inputs import Floats
from fivefold.report.canvas import COLOURS, CROWD, guide, note
from fivefold.report.diagram import WIDEST_UPRIGHT, Box, Diagram, corners
from fivefold.report.keys import counted, percent, tint
from fivefold.report.network_layout import Edge, Layout, lay_out
from fivefold.report.subjects import find_column, refuse, require_fitted, subject_of
from fivefold.report.wording import short_names

_MOST_NODES = 200
_MOST_STATES = 4  # lines of a box
_MOST_CLASS_ARROWS = 8  # beyond which one arrow points at a frame around the columns
_ARROW, _HEAD_LENGTH, _HEAD_WIDTH = "#444444", 6.0, 4.6
_PLAIN, _CHOSEN, _BLANKET, _OBSERVED = "#F4F4F4", tint(COLOURS[4], 0.6), tint(COLOURS[5], 0.4), tint(COLOURS[2], 0.35)


def bayesian_network(
    estimator: Any,
    *,
    evidence: Mapping[str, Any] | None = None,
    around: Any = None,
    feature_names: Any = None,
    max_nodes: int = 50,
    ax: Axes | None = None,
) -> Figure:
    """The variables of a `BayesianNetwork`, a `TANClassifier` or naive Bayes, with arrows from parents to children.

    With `evidence`, even `{}`, a network's boxes give their states' probabilities. `around` names a variable whose
    Markov blanket is coloured, and near which a graph of more than `max_nodes` variables is drawn.
    """
    whole(2, _MOST_NODES).check("max_nodes", max_nodes)
    subject = subject_of(estimator)
    learner = subject.learner
    if not isinstance(learner, BayesianNetwork | BayesClassifier):
        refuse(learner, "a fivefold BayesianNetwork, TANClassifier or naive Bayes classifier")
    require_fitted(learner)
    has_class = isinstance(learner, BayesClassifier)
    if has_class and evidence is not None:
        raise InputError(f"evidence is for a BayesianNetwork; ask {subject.name} through predict_proba")
    names, edges = subject.column_names(feature_names, learner.n_features_in_), _edges(learner)
    chosen = None if around is None else find_column("around", around, names)
    blanket = _blanket(chosen, edges)
    shown = _nearest(len(names), edges, [] if chosen is None else [chosen, *blanket], max_nodes - has_class)

    place = {variable: at for at, variable in enumerate(shown)}
    n_cut = np.bincount([one for edge in edges if not set(edge) <= place.keys() for one in edge], minlength=len(names))
    observed = {} if evidence is None else learner._observed(evidence)
    fills = dict.fromkeys(blanket, _BLANKET) | dict.fromkeys(observed, _OBSERVED) | {chosen: _CHOSEN}
    boxes = []
    for variable, name in zip(shown, short_names((names[variable] for variable in shown), 24), strict=True):
        details = [] if evidence is None else _chances(learner, variable, evidence, variable in observed)
        details += [f"{counted(n_cut[variable], 'arrow')} cut"] * bool(n_cut[variable])
        boxes.append(Box(name, details, fills.get(variable, _PLAIN), "dashed" if n_cut[variable] else "solid"))
    if has_class:
        boxes.append(Box("class", _some(learner.classes_.tolist()), _PLAIN if chosen is None else _BLANKET))
    diagram = Diagram(boxes, ax)
    drawn = [(place[parent], place[child]) for parent, child in edges if parent in place and child in place]
    points = _draw(diagram, drawn, has_class)

    meanings = [(_OBSERVED, "observed")] * bool(observed)
    if chosen is not None:
        meanings += [
            (_CHOSEN, boxes[place[chosen]].head),
            (_BLANKET, "its Markov blanket: parents, children and their parents"),
        ]
    for fill, meaning in meanings:
        diagram.ax.plot([], [], marker="s", markersize=9, color=tuple(fill), linestyle="none", label=meaning)
    if len(shown) < len(names):
        cut = (
            f"cut short: {len(names) - len(shown):,} variables are not drawn; raise max_nodes, or name one with around"
        )
        guide(diagram.ax, [], [], cut, linestyle="--" if n_cut[shown].any() else "none")
    if evidence is not None:
        note(
            diagram.ax,
            "probabilities are given " + (counted(len(observed), "observation") if observed else "no evidence"),
        )
    note(diagram.ax, "the class is a parent of every column" if has_class else "arrows run from parent to child")
    sizes = f"{counted(len(names) + has_class, 'variable')}, {counted(len(edges) + has_class * len(names), 'arrow')}"
    return diagram.finish(f"{subject.name}\n{sizes}", points)


def _edges(learner: Any) -> list[Edge]:
    """Leaving out those from the class."""
    if isinstance(learner, BayesianNetwork):
        return [(parent, child) for child, parents in enumerate(learner._graph.parents) for parent in parents]
    parents = learner._predictor.parents.tolist() if isinstance(learner, TANClassifier) else []
    return [(parent, child) for child, parent in enumerate(parents) if parent >= 0]


def _blanket(variable: int | None, edges: list[Edge]) -> list[int]:
    """Its parents, its children, and their other parents."""
    children = [child for parent, child in edges if parent == variable]
    parents = [parent for one in (variable, *children) for parent, child in edges if child == one]
    return [one for one in dict.fromkeys([*children, *parents]) if one != variable]


def _nearest(count: int, edges: list[Edge], first: list[int], most: int) -> list[int]:
    """Breadth first from `first`, or from the variable with most arrows."""
    neighbours: list[list[int]] = [[] for _ in range(count)]
    for parent, child in edges:
        neighbours[parent].append(child)
        neighbours[child].append(parent)
    found, starts = list(first), iter(sorted(range(count), key=lambda variable: -len(neighbours[variable])))
    for at in range(min(most, count)):
        if at == len(found):
            found.append(next(start for start in starts if start not in found))
        found += [one for one in neighbours[found[at]] if one not in found][:most]
    return sorted(found[:most])


def _chances(network: Any, variable: int, evidence: Mapping[str, Any], is_observed: bool) -> list[str]:
    """The likeliest states, in their own order."""
    answer = network.query(network._graph.names[variable], evidence)
    states, chances = list(answer), np.array(list(answer.values()))
    if is_observed:
        return ["= " + short_names([as_text(states[chances.argmax()])], 20)[0]]
    kept = np.sort(np.argsort(-chances, kind="stable")[: _MOST_STATES - (len(states) > _MOST_STATES)])
    names = short_names((as_text(states[state]) for state in kept), 16)
    lines = [f"{name}: {percent(chances[state], 1)}" for name, state in zip(names, kept, strict=True)]
    rest = np.delete(chances, kept)
    return lines + [f"{len(rest):,} others: {percent(rest.sum(), 1)}"] * bool(len(rest))


def _some(classes: list[Any]) -> list[str]:
    return short_names(classes, 20) if len(classes) <= _MOST_STATES else [f"{len(classes):,} values"]


def _draw(diagram: Diagram, edges: list[Edge], has_class: bool) -> Floats:
    """The class, if there is one, is the last box. Returns the corners of the drawing."""
    n_columns = len(diagram.sizes) - has_class
    is_framed = has_class and n_columns > _MOST_CLASS_ARROWS
    from_class = [(n_columns, column) for column in range(n_columns)] * (has_class and not is_framed)
    sizes = diagram.sizes[: len(diagram.sizes) - is_framed]
    layout, is_turned = lay_out(sizes, edges + from_class), False
    if _width(layout, sizes, 0) > WIDEST_UPRIGHT and edges + from_class:
        turned = lay_out(sizes[:, ::-1], edges + from_class)
        if is_turned := _width(turned, sizes[:, ::-1], 1) < _width(layout, sizes, 0):
            layout = turned
    axes = slice(None, None, -1 if is_turned else 1)
    centres = layout.centres[:, axes]
    points = np.concatenate([corners(centres, sizes), *(route[:, axes] for route in layout.routes)])
    _arrows(diagram, layout.routes[len(edges) :], axes, CROWD if edges else _ARROW)
    _arrows(diagram, layout.routes[: len(edges)], axes, _ARROW)
    if is_framed:
        low, high = points.min(axis=0) - 8, points.max(axis=0) + 8
        middle, top = (low[0] + high[0]) / 2, low[1] - 24
        diagram.outline(low, high[0] - low[0], high[1] - low[1], "none", "solid", zorder=1)
        _arrows(diagram, [np.linspace((middle, top), (middle, low[1]), 4)], slice(None), _ARROW)
        centres = np.vstack([centres, (middle, top - diagram.sizes[-1, 1] / 2)])
        points = np.vstack([low, high, corners(centres, diagram.sizes)])
    diagram.place(centres)
    return points


def _width(layout: Layout, sizes: Floats, axis: int) -> float:
    return float(np.ptp(np.concatenate([corners(layout.centres, sizes), *layout.routes])[:, axis]))


def _arrows(diagram: Diagram, routes: Sequence[Floats], axes: slice, colour: str) -> None:
    """Straight through the layers, and curved between them."""
    heads = []
    for route in routes:
        tip, shaft = route[-1], route.copy()
        shaft[-2:, 1] = np.minimum(shaft[-2:, 1], tip[1] - _HEAD_LENGTH)
        points, codes = [shaft[0], shaft[1]], [Path.MOVETO, Path.LINETO]
        for start, end, onward in zip(shaft[1:-1:2], shaft[2::2], shaft[3::2], strict=True):
            bend = np.array([0, 0.4 * (end[1] - start[1])])
            points += [start + bend, end - bend, end, onward]
            codes += [Path.CURVE4] * 3 + [Path.LINETO]
        diagram.add(PathPatch(Path(np.array(points)[:, axes], codes), fill=False, edgecolor=colour, linewidth=0.9))
        heads.append((tip - [(0, 0), (_HEAD_WIDTH / 2, _HEAD_LENGTH), (-_HEAD_WIDTH / 2, _HEAD_LENGTH)])[:, axes])
    diagram.add(PolyCollection(heads, facecolors=colour, linewidths=0))
