"""The long axis of a Gaussian cloud. Give a folder to keep the picture: `python examples/components.py charts`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fivefold as ff

X = np.random.default_rng(0).multivariate_normal([1, 3], [[3, 1.5], [1.5, 1.3]], 500)
model = ff.PCA(1).fit(X)
print(f"the long axis {model.components_[0].round(3)} holds {model.explained_variance_ratio_[0]:.1%} of the variance")
print(
    f"reconstruction error {model.reconstruction_error(X).sum() / 499:.4f}; variance lost {model.noise_variance_:.4f}"
)

figure = Figure((7, 4.8), layout="constrained")
axes = figure.subplots()
axes.scatter(*X.T, s=8, alpha=0.5, label="500 points")
axes.scatter(*model.inverse_transform(model.transform(X)).T, s=4, label="their projections")
axes.annotate("", model.mean_ + 2 * model.loadings_[:, 0], model.mean_, arrowprops={"width": 2, "color": "black"})
axes.set(title="The first component, two standard deviations long", aspect="equal")
axes.legend()

if len(sys.argv) > 1:
    Path(sys.argv[1]).mkdir(exist_ok=True)
    figure.savefig(Path(sys.argv[1], "components.png"))
