"""How near a model's numbers come: predictions against the truth, residuals, and how often its ranges hold."""

from collections.abc import Iterator

import numpy as np

from fivefold.core.threads import usable_cores
from fivefold.data.sampling import some_rows
from fivefold.model.intervals import COVERAGE, Intervals
from fivefold.report.page.blocks import Bar, Bars, Figure, Key
from fivefold.report.page.case import Case
from fivefold.report.page.features import mean_within, means_by, target_feature
from fivefold.report.page.language import Language, percent
from fivefold.report.page.plots import Plot, axis_for, histogram
from fivefold.report.wording import number

_MOST_DOTS = 2000


def number_figures(case: Case, say: Language) -> Iterator[Figure]:
    if case.test is None:
        return
    truth, predicted = case.test.truth, case.outputs[:, 0]
    misses, rows = truth.y - predicted, some_rows(len(predicted), _MOST_DOTS)
    note = say("dots-sampled", n=len(rows)) * (len(rows) < len(predicted))

    both = np.append(truth.y[rows], predicted[rows])
    plot = Plot(axis_for(both, say("predicted-value"), say), axis_for(both, say("true-value"), say, upright=True))
    ends = [plot.x.low, plot.x.high]
    plot.cloud(predicted[rows], truth.y[rows], "c0").line(ends, ends, "guide")
    yield Figure(say("fit-title"), say("fit-guide"), plot, [Key("guide", say("perfect"))], note)

    bands = target_feature("", predicted, None).bands(int(np.clip(len(predicted) // 30, 2, 12)))
    means = means_by(bands, misses, truth)
    x, y = (
        [np.average(predicted[one.rows], weights=truth.weights[one.rows]) for one in means],
        [one.value for one in means],
    )
    plot = Plot(
        axis_for([*predicted[rows], *x], say("predicted-value"), say),
        axis_for([*misses[rows], *y, 0], say("residual"), say, upright=True),
    )
    plot.cloud(predicted[rows], misses[rows], "c0").line([plot.x.low, plot.x.high], [0, 0], "guide")
    plot.line(x, y, "c1").dots(x, y, "c1")
    yield Figure(say("residuals-title"), say("residuals-guide"), plot, [Key("c1", say("mean-residual"))], note)

    half, most = np.quantile(np.abs(misses), [0.5, 0.9], weights=truth.weights, method="inverted_cdf")
    note = say("errors-note", half=number(half), most=number(most))
    yield Figure(say("errors-title"), say("errors-guide"), histogram(misses, say("residual"), say), note=note)
    if case.model._intervals is not None:
        yield _coverage(case, case.model._intervals, say)


def _coverage(case: Case, intervals: Intervals, say: Language) -> Figure:
    assert case.test is not None
    truth, predicted = case.test.truth, target_feature("", case.outputs[:, 0], None)
    low, high = intervals.around(case.test.X, predicted.source, usable_cores()).T
    held = (low <= truth.y) & (truth.y <= high)
    overall = mean_within(np.ones(len(held), bool), held, truth)
    bars = [Bar(say("all-rows"), overall.value, percent(overall.value), overall.ends, "c1")]
    for one in means_by(predicted.bands(int(np.clip(len(held) // 40, 2, 5))), held, truth):
        label = say("predicted-in", range=predicted.band_label(one.rows, say))
        bars.append(Bar(label, one.value, percent(one.value), one.ends))
    note = say("coverage-note", width=number(float(np.median(high - low))))
    guide = say("coverage-guide", share=f"{COVERAGE:.0%}")
    return Figure(say("coverage-title"), guide, Bars(bars, mark=COVERAGE, reach=[1]), note=note)
