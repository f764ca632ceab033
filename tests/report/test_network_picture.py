"""A drawn network is read back from its boxes and arrows."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

import fivefold as ff
from fivefold import plot
from fivefold.report.network_layout import lay_out

pytestmark = pytest.mark.filterwarnings("ignore:no font was found")

random = np.random.default_rng(0)


def boxes(figure):
    """By name: the patch, and its other lines."""
    ax, found = figure.axes[0], {}
    for patch in ax.patches:
        if isinstance(patch, FancyBboxPatch) and patch.get_facecolor()[3]:
            name, *lines = (text.get_text() for text in ax.texts if patch.get_bbox().contains(*text.get_position()))
            found[name] = patch, lines
    return found


def lines(figure):
    return [patch.get_path() for patch in figure.axes[0].patches if isinstance(patch, PathPatch)]


def arrows(figure):
    """From where each line starts to where its head points. None may pass through a box, and no boxes overlap."""
    frames = {name: patch.get_bbox() for name, (patch, _) in boxes(figure).items()}
    assert not any(one.overlaps(other) for one, other in combinations(frames.values(), 2))
    tips = [head.vertices[0] for heads in figure.axes[0].collections for head in heads.get_paths()]

    def name_at(point):
        return next((name for name, frame in frames.items() if frame.padded(0.1).contains(*point)), None)

    for line in lines(figure):
        assert not any(line.intersects_bbox(frame.padded(-0.5), filled=False) for frame in frames.values())
    return {(name_at(line.vertices[0]), name_at(tip)) for line, tip in zip(lines(figure), tips, strict=True)}


def legend(figure):
    return " | ".join(text.get_text() for text in figure.legends[0].texts)


def network_of(names, edges):
    return ff.BayesianNetwork(edges).fit(pl.DataFrame(random.integers(2, size=(30, len(names))), names))


def test_alarm_is_readable(shared_data, tidy):
    alarm = ff.BayesianNetwork.read_bif(shared_data / "special" / "alarm.bif")
    figure = plot.bayesian_network(alarm)
    assert set(alarm.states_) <= set(tidy(figure)) and arrows(figure) == set(alarm.edges_)
    assert min(text.get_fontsize() for text in figure.axes[0].texts) > 9 and max(figure.get_size_inches()) < 13
    curves = [Path(line.to_polygons(closed_only=False)[0]) for line in lines(figure)]
    assert sum(one.intersects_path(other, filled=False) for one, other in combinations(curves, 2)) <= 12


@pytest.mark.parametrize("share", [0, 0.08, 0.3])
def test_every_arrow_is_drawn_and_passes_no_box(share, tidy):
    names = [f"{'w' * random.integers(20)}{number}" for number in range(18)]
    edges = [pair for pair in combinations(names, 2) if random.random() < share]
    figure = plot.bayesian_network(network_of(names, edges))
    assert set(names) <= set(tidy(figure)) and arrows(figure) == set(edges)


def test_a_tree_is_laid_out_without_a_crossing():
    numbers = random.permutation(40).tolist()
    edges = [(numbers[random.integers(child)], numbers[child]) for child in range(1, 40)]
    routes = lay_out(np.full((40, 2), 20.0), edges).routes
    assert not any(Path(one).intersects_path(Path(other), filled=False) for one, other in combinations(routes, 2))


def test_evidence_gives_bayes_rule():
    rows = {"ill $": ["yes"] * 4 + ["no"] * 16, "<test>": ["+"] * 3 + ["-"] + ["+"] * 2 + ["-"] * 14}
    network = ff.BayesianNetwork([("ill $", "<test>")], alpha=0).fit(rows)
    assert boxes(plot.bayesian_network(network, evidence={}))["ill $"][1] == ["no: 80.0%", "yes: 20.0%"]
    given = boxes(plot.bayesian_network(network, evidence={"<test>": "+"}))
    assert given["ill $"][1] == ["no: 40.0%", "yes: 60.0%"] and given["<test>"][1] == ["= +"]


def test_the_markov_blanket_is_coloured_and_kept():
    network = network_of(list("abcdefg"), [tuple(edge) for edge in ("ab", "bc", "cd", "ed", "df", "ge")])
    fills = {name: box.get_facecolor() for name, (box, _) in boxes(plot.bayesian_network(network, around="c")).items()}
    assert {name for name in fills if fills[name] == fills["b"]} == set("bde") and len(set(fills.values())) == 3
    figure = plot.bayesian_network(network, around="c", max_nodes=4)
    cut = {name: lines for name, (_, lines) in boxes(figure).items()}
    assert cut == {"b": ["1 arrow cut"], "c": [], "d": ["1 arrow cut"], "e": ["1 arrow cut"]}
    assert "3 variables are not drawn" in legend(figure)


def test_the_class_is_a_parent_of_every_column():
    X, y = random.integers(3, size=(200, 4)), random.integers(2, size=200)
    from_class = {("class", f"x{column}") for column in range(4)}
    tan = ff.TANClassifier(categorical_features=[0, 1, 2, 3]).fit(X, y)
    assert len(tan.edges_) == 3 and arrows(plot.bayesian_network(tan)) == from_class | set(tan.edges_)
    assert arrows(plot.bayesian_network(ff.GaussianNB().fit(X, y))) == from_class


@pytest.mark.parametrize("learner", [ff.NaiveBayes, ff.TANClassifier])
def test_hundreds_of_long_names_are_summarised(learner, tidy):
    names = [f"{'很长' * 20}{column}{'W' * 40}" for column in range(200)]
    X = pl.DataFrame(random.choice(["a", "b"], (60, 200)), names)
    figure = plot.bayesian_network(learner().fit(X, np.arange(60) % 6))
    assert "6 values" in tidy(figure) and "151 variables are not drawn" in legend(figure)
    assert len(boxes(figure)) == 50 and ("class", None) in arrows(figure)


def test_bad_input():
    network = network_of(["rain", "grass"], [("rain", "grass")])
    for model, options, message in [
        (ff.BayesianNetwork(), {}, "is not fitted"),
        ("asia.bif", {}, "must be a fivefold BayesianNetwork.*not str"),
        (network, {"around": "gras"}, "did you mean 'grass'"),
        (network, {"evidence": {"rain": "hail"}}, "not a state of 'rain'"),
        (network, {"evidence": ["rain"]}, "evidence must be"),
        (network, {"max_nodes": 0}, "max_nodes must be"),
        (ff.GaussianNB().fit([[0], [1]], [0, 1]), {"evidence": {}}, "evidence is for a BayesianNetwork"),
    ]:
        with pytest.raises(ff.InputError, match=message):
            plot.bayesian_network(model, **options)
