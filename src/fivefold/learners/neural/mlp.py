"""The multilayer perceptron (Rumelhart, Hinton and Williams, 1986). With B the rows of a batch, minimise

    the mean of loss(y, s(x))  +  `alpha` ‖W‖² / 2B,    where s(x) = f(f(x W₁ + b₁) W₂ + b₂) W₃ + b₃, to any depth.

An epoch costs about three multiplications for each row and weight. Departures: all is float32; a regressor learns its
targets standardised; and the model is a running average of the last steps' weights, which takes out their noise.
`multilayer` has the epochs, and `engines.neural` the steps.
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from fivefold.base.estimator import Classifier, Regressor, TrainingData
from fivefold.base.parameters import one_of
from fivefold.base.targets import as_values, require_two_classes, target_array
from fivefold.core.errors import InputError
from fivefold.learners.neural.multilayer import Multilayer, Output, takes_steps


class MLPClassifier(Multilayer, Classifier):
    """A neural network that minimises the log loss. Standardise the columns first.

    `y` is a label for each row or, for several labels a row, a column of 0 and 1 for each label.

    Beyond scikit-learn's parameters: `dropout` is the share of hidden units silenced for each row in training,
    `weight_decay` shrinks the weights apart from the gradient, and `average=False` keeps the last step's weights.
    Otherwise the model is their running average: over an epoch, or over as many as `average` says.

    Fitted: `classes_`, `coefs_`, `intercepts_`, `n_iter_`, `loss_` and `loss_curve_`. With `early_stopping`, also the
    held-out loss and accuracy of each epoch, `validation_score_` and `validation_scores_`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        average: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @available_if(takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows. The first call lists all the `classes`."""
        return self._learn(self._partial_fit_data(X, y, sample_weight, classes), is_partial=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label for each row; or, with several labels a row, 0 or 1 for each."""
        self._require_fitted()
        return (self._outputs(X) > 0.5).astype(np.int64) if self._predictor.is_multilabel else super().predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.int32]:
        if (flags := _label_columns(y, n_rows)) is None:
            return super()._encode_target(y, n_rows)
        self.classes_ = np.arange(flags.shape[1])
        return flags

    def _more_targets(self, y: Any, n_rows: int) -> NDArray[Any]:
        if not self._predictor.is_multilabel:
            return super()._more_targets(y, n_rows)
        flags = _label_columns(y, n_rows)
        if flags is None or flags.shape[1] != len(self.classes_):
            raise InputError(
                f"y must have a column for each of the {len(self.classes_)} labels that the model began with"
            )
        return flags

    def _output(self, data: TrainingData, weights: NDArray[np.float64]) -> Output:
        require_two_classes(self.classes_, type(self).__name__)
        y = data.y.reshape(len(data.y), -1)
        link: Any = "softmax" if data.y.ndim == 1 and len(self.classes_) > 2 else "logistic"
        n_scores = len(self.classes_) if link == "softmax" else y.shape[1]
        return Output(link, np.zeros(n_scores), np.ones(n_scores), y.astype(np.float32))

    def _held_out_score(self, scores: NDArray[np.float64], targets: Any, weights: NDArray[np.float64]) -> float:
        predicted = scores > 0 if scores.shape == targets.shape else scores.argmax(axis=1, keepdims=True)
        return float(weights[(predicted == targets).all(axis=1)].sum() / weights.sum())


def _label_columns(y: Any, n_rows: int) -> NDArray[np.int32] | None:
    """`y` as a matrix of 0 and 1, if it has several columns."""
    y = y.toarray() if sparse.issparse(y) else y
    if target_array(y, n_rows, multi_output=True).shape[1:] < (2,):
        return None
    flags = as_values(y, n_rows, multi_output=True)
    if not np.isin(flags, (0, 1)).all():
        raise InputError("a y of several columns must hold 0 or 1 for each label; or fit a model to each column")
    return flags.astype(np.int32)


class MLPRegressor(Multilayer, Regressor):
    """A neural network for one target or several, in any unit. Standardise the columns first.

    `loss` is "squared_error" or, for counts, "poisson". The other parameters and the fitted attributes are those of
    `MLPClassifier`, with R² for accuracy. Losses and `tol` are those of the standardised targets.
    """

    _rules: ClassVar = {"loss": one_of("squared_error", "poisson")}
    _multi_output = True

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        average: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @available_if(takes_steps)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._learn(self._partial_fit_data(X, y, sample_weight), is_partial=True)

    def _output(self, data: TrainingData, weights: NDArray[np.float64]) -> Output:
        """The targets are standardised by all that the model has seen, so a first batch need not be typical."""
        y = data.y.reshape(len(data.y), -1)
        if self.loss == "poisson" and y.min() < 0:
            raise InputError("loss='poisson' needs a y that is not negative")
        seen, shares = y[weights > 0], weights[weights > 0]
        if earlier := vars(self).get("_predictor"):
            if y.shape[1] != earlier.n_outputs:
                raise InputError(f"y has {y.shape[1]} targets, but the model began with {earlier.n_outputs}")
            # Two rows stand for the earlier ones: they have their mean and, where it matters, their spread.
            offsets = earlier.scales * np.array([[1], [1 if earlier.link == "exp" else -1]])
            seen, shares = np.vstack([seen, earlier.centres + offsets]), np.append(shares, [self._weight_seen / 2] * 2)
        centres, scales = _mean_and_spread(seen, shares)
        if self.loss == "poisson":
            centres, scales = np.zeros_like(centres), centres
        targets = np.where(weights[:, None] > 0, y - centres, 0) / np.where(scales > 0, scales, 1)
        return Output("exp" if self.loss == "poisson" else "identity", centres, scales, targets.astype(np.float32))

    def _held_out_score(self, scores: NDArray[np.float64], targets: Any, weights: NDArray[np.float64]) -> float:
        errors = (np.exp(scores) if self.loss == "poisson" else scores) - targets
        spreads = _mean_and_spread(targets.astype(np.float64), weights)[1]
        squares = np.average(errors**2, 0, weights)
        unexplained = np.divide(squares, spreads**2, np.sign(squares), where=spreads > 0)  # as `r2_score` has it
        return float(1 - unexplained.mean())


def _mean_and_spread(y: NDArray[np.float64], weights: NDArray[np.float64]) -> tuple[Any, Any]:
    """Of each column. A constant has a spread of exactly 0, and no square overflows."""
    shares = (weights / weights.sum())[:, None]
    mean = y[0] + (shares * (y - y[0])).sum(axis=0)
    reach = np.maximum(np.abs(y - mean).max(axis=0), np.finfo(float).tiny)
    return mean, reach * np.sqrt((shares * ((y - mean) / reach) ** 2).sum(axis=0))
