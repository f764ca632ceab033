"""Histograms and kernels. Give a folder to keep the pictures: `python examples/densities.py charts`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import norm

import fivefold as ff

KERNELS = "gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "biweight", "triweight"
grid = np.linspace(-4, 9, 1301)
truth = 0.3 * norm.pdf(grid) + 0.7 * norm.pdf(grid, 5)


def mixture(count):
    return (np.random.default_rng(1).normal(size=count) + 5 * (np.arange(count) >= 0.3 * count))[:, None]


def draw(axes, model, X, title):
    density = np.exp(model.fit(X).score_samples(grid[:, None]))
    axes.fill_between(grid, truth, color="0.88")
    axes.plot(grid, density)
    axes.plot(X, np.full(len(X), -0.02), "|", color="black")
    axes.set_title(title)
    print(f"{title}: area {np.trapezoid(density, grid):.2f}, off by {np.trapezoid(abs(density - truth), grid):.2f}")


bins, kernels = Figure((11, 5.5), layout="constrained"), Figure((11, 5.5), layout="constrained")
bins.suptitle("The same 20 points in other bins; the true density is grey")
for row, shift in zip(bins.subplots(2, 3, sharex=True, sharey=True), (0, 0.5), strict=True):
    for axes, width in zip(row, (0.5, 1.5, 3), strict=True):
        model = ff.HistogramDensity(width=width, origin=shift * width)
        draw(axes, model, mixture(20), f"width {width:g}, origin {model.origin:g}")

kernels.suptitle("Eight kernels on 100 points, with the bandwidth by cross-validation")
for axes, kernel in zip(kernels.subplots(2, 4, sharex=True, sharey=True).flat, KERNELS, strict=True):
    draw(axes, ff.KernelDensity(kernel=kernel, bandwidth="cv"), mixture(100), kernel)

if len(sys.argv) > 1:
    Path(sys.argv[1]).mkdir(exist_ok=True)
    bins.savefig(Path(sys.argv[1], "histograms.png"))
    kernels.savefig(Path(sys.argv[1], "kernels.png"))
