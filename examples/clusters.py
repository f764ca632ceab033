"""Six blobs in four clusters. Give a folder to keep the picture: `python examples/clusters.py charts`."""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

import fivefold as ff

X, blob = make_blobs(2000, centers=[(0, 0), (4, 1), (10, 0), (1, 9), (9, 8), (12, 11)], cluster_std=0.8, random_state=0)
model = ff.KMeans(4, n_init=10, random_state=0).fit(X)
print(f"error {model.inertia_:,.0f}, silhouette {ff.metrics.silhouette_score(X, model.labels_):.2f}")
print(f"adjusted Rand against the six blobs: {ff.metrics.adjusted_rand_score(blob, model.labels_):.2f}")

print("k-medians' centres:", ff.KMedians(4, random_state=0).fit(X).cluster_centers_.round(1).tolist())
pets = {"kind": ["cat", "cat", "dog", "dog"], "home": ["flat", "flat", "farm", "farm"]}
print("k-modes, on categories:", ff.KModes(2, random_state=0).fit(pets).labels_)
print("k-prototypes, on numbers too:", ff.KPrototypes(2, random_state=0).fit(pets | {"kg": [4, 5, 30, 34]}).labels_)

figure = Figure((10, 4.5), layout="constrained")
points, elbow = figure.subplots(1, 2)
points.scatter(*X.T, c=model.labels_, s=6, cmap="tab10", vmax=9)
points.scatter(*model.cluster_centers_.T, c="black", marker="X", s=120, edgecolors="white")
points.set(title="Six blobs in four clusters, and their centres", aspect="equal")
elbow.plot(range(1, 11), [ff.KMeans(k, n_init=3, random_state=0).fit(X).inertia_ for k in range(1, 11)], "o-")
elbow.set(title="The elbow", xlabel="clusters", ylabel="error", xticks=range(1, 11))

if len(sys.argv) > 1:
    Path(sys.argv[1]).mkdir(exist_ok=True)
    figure.savefig(Path(sys.argv[1], "clusters.png"))
