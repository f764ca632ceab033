"""An ensemble: the weighted mean of several learners' outputs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.data.features.encoding import Encoding
from fivefold.model.predictors import Encoded, blocks_to_encode


@dataclass(eq=False)
class Blend(Predictor):
    """It takes a table's `Inputs`. Learners that share an encoding have it applied once."""

    _kind: ClassVar[str] = "blend"
    _version: ClassVar[int] = 1

    encodings: list[Encoding]
    learners: list[Predictor]
    sources: list[int]  # for each learner, the encoding that it reads
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, members: list[Encoded], weights: list[float]) -> Predictor:
        """A lone member stands for itself."""
        if len(members) == 1:
            return members[0]
        encodings = list(dict.fromkeys(member.encoding for member in members))
        sources = [encodings.index(member.encoding) for member in members]
        return cls(encodings, [member.learner for member in members], sources, np.divide(weights, sum(weights)))

    @property
    def n_inputs(self) -> int:
        return self.encodings[0].n_inputs

    @property
    def n_outputs(self) -> int:
        return self.learners[0].n_outputs

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        outputs = np.zeros((len(X), self.n_outputs))
        for number, encoding in enumerate(self.encodings):
            for rows in blocks_to_encode(encoding, X):
                features = encoding.apply(X[rows])
                for learner, source, weight in zip(self.learners, self.sources, self.weights, strict=True):
                    if source == number:
                        outputs[rows] += weight * learner.predict(features, n_threads)
        return outputs

    def _check(self) -> None:
        self._require_array("weights", np.float64, (len(self.learners),))
        self._require((self.weights > 0).all() and abs(self.weights.sum() - 1) < 1e-9, "weights that do not sum to 1")
        self._require(set(self.sources) == set(range(len(self.encodings))), "a learner without an encoding")
        for learner, source in zip(self.learners, self.sources, strict=True):
            member = Encoded(self.encodings[source], learner)
            member._check()
            self._require((member.n_inputs, member.n_outputs) == (self.n_inputs, self.n_outputs), "unlike members")
