"""The denoising autoencoder (Vincent, Larochelle, Bengio and Manzagol, 2008).

Find an encoder f and a decoder g that minimise

    the mean of ‖x − g(f(x̃))‖²,    where x̃ is the row x with some of its cells blanked at random.

To fill in a cell it must learn how the columns go together, and the code f(x) holds that. An epoch costs about six
multiplications for each row and weight of the encoder.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fivefold.base import validation
from fivefold.base.estimator import Unsupervised
from fivefold.base.parameters import seed_from
from fivefold.core.errors import InputError
from fivefold.learners.neural.predictors import NetworkPredictor
from fivefold.learners.semi_supervised.denoising import Denoiser
from fivefold.learners.semi_supervised.rescaled import Floats, Rescaled, centres_and_scales, scaled


class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Denoiser, Unsupervised):
    """Turns each row into a code, from which it can be rebuilt. The columns may be in any units.

    `hidden_layer_sizes` are the encoder's, of which the last is the code; the decoder mirrors them. `noise` is the
    share of cells blanked in each of `max_iter` epochs. The other parameters are as in `MLPRegressor`.

    Fitted: `loss_curve_` and `n_iter_`.
    """

    _predictor: Rescaled  # the encoder

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        noise: float = 0.3,
        max_iter: int = 30,
        batch_size: int = 64,
        learning_rate_init: float = 0.002,
        alpha: float = 0.0001,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn to rebuild the rows of `X`. `y` is ignored."""
        X = self._training_data(X, None).X
        centres, scales = centres_and_scales(X)
        random = np.random.default_rng(seed_from(self.random_state))
        layers, self.loss_curve_ = self._autoencoded(scaled(X, centres, scales), self.max_iter, random)
        depth = len(layers) // 2
        to_units = centres, np.where(np.isfinite(scales), scales, 0)
        self._decoder = NetworkPredictor(layers[depth:], self.activation, "identity", *to_units)
        self._predictor = Rescaled(centres, scales, self._encoder(layers[:depth]))
        self.n_iter_ = len(self.loss_curve_)
        return self

    def transform(self, X: Any) -> Floats:
        """Each row's code."""
        return self._outputs(X)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that these codes stand for."""
        self._require_fitted()
        if (codes := validation.as_matrix(X)).shape[1] != self._n_features_out:
            raise InputError(f"X has {codes.shape[1]} columns, but a code has {self._n_features_out}")
        return replace(self._decoder).predict(codes, self._threads_for(codes))

    def reconstruction_error(self, X: Any) -> Floats:
        """Each row's squared distance from what its code stands for."""
        X = self._prediction_data(X)
        return np.square(X - self.inverse_transform(self.transform(X))).sum(axis=1)

    @property
    def _n_features_out(self) -> int:
        return self._predictor.n_outputs

    def _check_loaded(self) -> None:
        super()._check_loaded()
        decoder = vars(self).get("_decoder")
        self._require_loaded(
            isinstance(decoder, NetworkPredictor) and decoder.n_inputs == self._n_features_out, "decoder"
        )
