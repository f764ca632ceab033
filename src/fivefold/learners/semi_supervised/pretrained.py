"""Pretraining (Hinton, Osindero and Teh, 2006; Vincent and others, 2008).

An `autoencoder` learns from all the rows. Its decoder is then replaced by a logistic regression on the code, and the
whole network minimises the log loss on the labelled rows, still with noise. The few labels then need only choose among
features that already describe the data.

Departure: the last layer is fitted first, and the tuning is the slower the fewer the labels. The errors of a random
last layer would undo the features (Kumar, Raghunathan, Jones, Ma and Liang, 2022).
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.base import targets
from fivefold.base.parameters import Rule, seed_from, whole
from fivefold.core import deadline
from fivefold.engines.neural import objectives
from fivefold.engines.neural.network import Matrix
from fivefold.learners.linear.logistic import LogisticRegression
from fivefold.learners.neural.predictors import NetworkPredictor
from fivefold.learners.semi_supervised.denoising import Denoiser
from fivefold.learners.semi_supervised.labels import NO_LABEL, SemiSupervised
from fivefold.learners.semi_supervised.rescaled import Floats, Rescaled, centres_and_scales, scaled

_SHARE_OF_THE_TIME = 0.6
_LABELS_FOR_THE_FULL_RATE = 5000


class PretrainedClassifier(Denoiser, SemiSupervised):
    """A network that first learns to mend noisy rows, labelled or not, and then learns the labels.

    It is an `Autoencoder` for `pretrain_iter` epochs and a classifier for `max_iter`; with `pretrain_iter=0` it learns
    from the labelled rows alone. The other parameters are those of `Autoencoder`.

    Fitted: `pretrain_loss_curve_`, `loss_curve_` and `n_iter_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {"pretrain_iter": whole(0)}

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 256),
        activation: str = "relu",
        *,
        noise: float = 0.6,
        pretrain_iter: int = 30,
        max_iter: int = 30,
        batch_size: int = 64,
        learning_rate_init: float = 0.002,
        alpha: float = 0.0001,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """`y` has -1 or a missing value for a row without a label."""
        X, codes, _, _ = self._training_data(X, y)
        targets.require_two_classes(self.classes_, type(self).__name__)
        centres, scales = centres_and_scales(X)
        rows, random = scaled(X, centres, scales), np.random.default_rng(seed_from(self.random_state))

        with deadline.within(_SHARE_OF_THE_TIME * deadline.remaining()):
            layers, self.pretrain_loss_curve_ = self._autoencoded(rows, self.pretrain_iter, random)
        encoder = layers[: len(self._hidden_sizes())]

        rows, codes = rows[codes != NO_LABEL], codes[codes != NO_LABEL]
        layers = [*encoder, _last_layer(self._encoder(encoder).predict(rows), codes)]
        rate = min(1.0, len(rows) / _LABELS_FOR_THE_FULL_RATE) * self.learning_rate_init
        layers, self.loss_curve_ = self._trained(
            layers, rows, codes[:, None].astype(np.float32), objectives.SOFTMAX, self.max_iter, rate, random
        )

        self.n_iter_, n_classes = len(self.loss_curve_), len(self.classes_)
        network = NetworkPredictor(layers, self.activation, "softmax", np.zeros(n_classes), np.ones(n_classes))
        self._predictor = Rescaled(centres, scales, network)
        return self


def _last_layer(features: Floats, codes: NDArray[np.int32]) -> Matrix:
    """A weight for each feature and class, above the biases."""
    line = LogisticRegression(tol=1e-3).fit(features, codes)
    layer = np.vstack([line.coef_.T, line.intercept_])
    return (np.hstack([-layer, layer]) / 2 if layer.shape[1] == 1 else layer).astype(np.float32)
