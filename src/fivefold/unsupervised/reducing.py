"""A table's principal components, and the columns that make each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.data.features.space import Floats
from fivefold.learners.decomposition.pca import PCA
from fivefold.model.special.unlabelled import ProjectionModel
from fivefold.unsupervised.study import Study

_MOST_LOADINGS = 6
_LEAST_LOADING = 0.4  # of the component's largest


class Loading(NamedTuple):
    name: str  # a column; for a category, column=value
    value: float


@dataclass(eq=False)
class Components:
    study: Study
    model: ProjectionModel
    shares: Floats  # of the variance
    variance_lost: float  # which the reconstruction errors sum to, over n − 1
    names: list[str]  # of the coordinates that went in
    loadings: Floats  # (those, components)

    def main_loadings(self, component: int) -> list[Loading]:
        own = self.loadings[:, component]
        places = np.argsort(-np.abs(own).round(9), kind="stable")[:_MOST_LOADINGS]
        least = _LEAST_LOADING * np.abs(own).max()
        return [Loading(self.names[place], float(own[place])) for place in places if abs(own[place]) > least]


def find_components(study: Study, wanted: float, whiten: bool, scaled: bool, seed: int) -> Components:
    """`wanted` is a count, or under 1 a share of the variance."""
    space = study.space("indicators", scaled)
    points = space.apply(study.cells)
    if wanted > min(points.shape):
        raise InputError(
            f"--components is {wanted:,.0f}, but these rows and columns have at most {min(points.shape):,}"
        )
    pca = PCA(wanted if wanted < 1 else int(wanted), whiten=whiten, random_state=seed).fit(points)
    levels = (study.level(place, code) for place, code in zip(space.indicated.tolist(), space.levels, strict=True))
    names = [study.names[place] for place in space.numbers]
    names += [
        f"{study.names[place]}={'(missing)' if level is None else level}"
        for place, level in zip(space.indicated, levels, strict=True)
    ]
    lost = pca.noise_variance_ * (min(points.shape) - pca.n_components_)
    model = ProjectionModel(*study.parts(space, pca._predictor))
    return Components(study, model, pca.explained_variance_ratio_, lost, names, pca.loadings_)
