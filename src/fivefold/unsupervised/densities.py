"""A table's density: that of its numbers together, times the chance of each category on its own."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError, warn_user
from fivefold.data.features.space import Floats, Space
from fivefold.learners.density import shapes
from fivefold.learners.density.histogram import HistogramDensity
from fivefold.learners.density.kernel_density import KernelDensity
from fivefold.model.special.unlabelled import DensityModel
from fivefold.unsupervised.study import Study

_MOST_PAIRS, _FEWEST_KEPT_ROWS = 4 * 10**9, 5000
_MOST_RELIABLE_COLUMNS = 6
_MOST_CURVES, _ROWS_FOR_A_CURVE, _POINTS = 12, 3000, 400
_LEAST_PEAK, _DEEPEST_DIP = 0.1, 0.75  # of the highest peak; and of the lower of two, for both to count
_MOST_PEAKS = 5


class Settings(NamedTuple):
    method: str = "kde"
    kernel: str = "gaussian"
    size: float | str = "cv"  # the bandwidth or the width: a rule, or a number in the columns' own units
    origin: float | None = None
    scaled: bool = True
    seed: int = 0


class Curve(NamedTuple):
    """The density of one column alone."""

    place: int
    size: float
    x: Floats
    y: Floats

    @property
    def peaks(self) -> list[float]:
        """The highest first. A bump counts only if a clear dip parts it from every higher one."""
        tops: list[int] = []
        for at in np.argsort(-self.y, kind="stable")[: np.count_nonzero(self.y >= _LEAST_PEAK * self.y.max())].tolist():
            if all(self.y[min(at, top) : max(at, top) + 1].min() < _DEEPEST_DIP * self.y[at] for top in tops):
                tops.append(at)
        return [
            float(self.x[at : at + 1 + np.argmin(np.append(self.y[at + 1 :] == self.y[at], False))].mean())
            for at in tops[:_MOST_PEAKS]
        ]


@dataclass(eq=False)
class Densities:
    study: Study
    model: DensityModel
    settings: Settings
    sizes: dict[str, float]  # the model's bandwidth or width in each column's units
    curves: list[Curve]


def find_density(study: Study, settings: Settings) -> Densities:
    if study.categorical.all():
        raise InputError("a density needs a column of numbers or dates; fivefold profile counts categories")
    is_kde = settings.method == "kde"
    space = study.space("codes", settings.scaled and is_kde and isinstance(settings.size, str))
    if len(space.numbers) > _MOST_RELIABLE_COLUMNS:
        warn_user(f"a density in {len(space.numbers):,} columns needs very many rows; choose a few with --column")
    most = max(_FEWEST_KEPT_ROWS, _MOST_PAIRS // study.n_rows) if is_kde else study.n_rows
    rows = study.rows_to_learn(most, settings.seed)
    is_whole = ~np.isnan(study.cells[rows][:, space.numbers]).any(axis=1)
    rows = rows[is_whole] if is_whole.mean() >= 0.5 else rows  # filled cells would make a peak at the mean
    fitted = _estimator(settings).fit(space.apply(study.cells[rows])[:, : len(space.numbers)])
    chances = [_log_chances(study.cells[:, place], len(study.columns.schema.levels(place))) for place in space.kept]
    sizes = (fitted.bandwidth_ if is_kde else fitted.width_) * space.scales
    if len(space.numbers) == 1:
        curves = [_curve(int(space.numbers[0]), study.cells[rows, space.numbers[0]], fitted, space)]
    else:
        curves = [_own_curve(study, int(place), settings) for place in space.numbers[:_MOST_CURVES]]
    by_name = {study.names[place]: float(size) for place, size in zip(space.numbers, sizes, strict=True)}
    return Densities(study, DensityModel(*study.parts(space, fitted._predictor), chances), settings, by_name, curves)


def _estimator(settings: Settings) -> Any:
    if settings.method == "kde":
        return KernelDensity(bandwidth=settings.size, kernel=settings.kernel, rtol=1e-9)
    return HistogramDensity(width=settings.size, origin=settings.origin)


def _log_chances(codes: Floats, n_levels: int) -> Floats:
    """With half a row more of each (Krichevsky and Trofimov, 1981), so that a new value is rare and not impossible."""
    counts = np.bincount(np.nan_to_num(codes, nan=n_levels).astype(np.intp), minlength=n_levels + 1) + 0.5
    return np.log(counts / counts.sum())


def _own_curve(study: Study, place: int, settings: Settings) -> Curve:
    values = study.cells[~np.isnan(study.cells[:, place]), place]
    if settings.method == "kde":
        values = np.random.default_rng(settings.seed).permutation(values)[:_ROWS_FOR_A_CURVE]
    space = Space.learn(values[:, None], np.zeros(1, bool), "codes", scaled=False)
    return _curve(place, values, _estimator(settings).fit(values[:, None]), space)


def _curve(place: int, values: Floats, fitted: Any, space: Space) -> Curve:
    """Over all the values, less any far tail that would squeeze the rest."""
    least, low, high, most = np.nanquantile(values, [0, 0.005, 0.995, 1])
    low, high = (low if low - least > high - low > 0 else least), (high if most - high > high - low > 0 else most)
    if isinstance(fitted, KernelDensity):
        size = fitted.bandwidth_ * space.scales[0]
        margin = 2.5 * size * shapes.deviation(shapes.NAMES.index(fitted.kernel), 1)
    else:
        size = margin = fitted.width_[0]
    x = np.linspace(low - margin, high + margin, _POINTS)
    logs = fitted.score_samples(((x - space.shifts[0]) / space.scales[0])[:, None])
    return Curve(place, float(size), x, np.exp(logs) / space.scales[0])
