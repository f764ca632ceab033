"""The bases of classifiers, regressors and learners without a target.

A learner's `fit` calls `_training_data`, solves, and stores a `Predictor` as `_predictor`. That comes last, because it
is what makes the estimator fitted. Whatever else is in `vars(self)` goes into the model file too.
"""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fivefold.base import catalog, targets, validation
from fivefold.base.columns import advising
from fivefold.base.parameters import COMMON_RULES, Rule
from fivefold.base.schema import Schema
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.core.threads import thread_count

_FEWEST_ROWS_FOR_THREADS = 128


class TrainingData(NamedTuple):
    """What a learner solves from. The arrays may be the caller's own: never write to them."""

    X: Any  # C-ordered or CSR; float32 or float64
    y: NDArray[Any]  # int32 indices into `classes_`, or float64 values
    weights: NDArray[np.float64] | None
    categorical: NDArray[np.bool_]  # the columns whose values are categories


@cache
def _accepted_inputs(estimator_class: type) -> tuple[catalog.Input, ...]:
    """From the catalog's entry for this class, or for the one that a user derived it from."""
    inputs = {learner.estimator: learner.inputs for learner in catalog.learners()}
    ours = (base.__name__ for base in estimator_class.__mro__ if base.__module__.startswith("fivefold."))
    return next((inputs[name] for name in ours if name in inputs), ())


def is_in_shards(X: Any) -> bool:
    """Whether it is a Dask array or frame."""
    return hasattr(type(X), "to_delayed")


class Estimator(BaseEstimator):
    _rules: ClassVar[Mapping[str, Rule]] = {}  # by parameter; a class adds to those of its bases
    _densifies: ClassVar[bool] = False  # sparse input is made dense, except where a method asks to keep it

    _predictor: Any
    _schema: Schema | None
    n_features_in_: int

    @property
    def _inputs(self) -> tuple[catalog.Input, ...]:
        estimator_class: type = type(self)
        return _accepted_inputs(estimator_class)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = "missing" in self._inputs
        tags.input_tags.sparse = "sparse" in self._inputs
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_predictor" in vars(self)

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`."""
        self.__dict__.update({name: value for name, value in arguments.items() if name not in ("self", "__class__")})

    def _forget_fit(self) -> None:
        for name in list(vars(self)):
            if name in ("_predictor", "_schema") or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def _require_fitted(self) -> None:
        if "_predictor" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first")

    def _check_parameters(self) -> None:
        rules = dict(COMMON_RULES)
        for base in reversed(type(self).__mro__):
            rules.update(vars(base).get("_rules", {}))
        for name, value in vars(self).items():
            if name in rules:
                rules[name].check(name, value)

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any = None, *, check_finite: bool = True, keep_sparse: bool = False
    ) -> TrainingData:
        """Forget any earlier fit, then check the parameters and the data.

        A learner whose first pass over X would show NaN anyway can call `_require_finite` itself, and save a pass.
        """
        self._forget_fit()
        self._check_parameters()
        X = validation.framed(X)
        names = validation.column_names(X)
        table = validation.table_with_categories(X) if "categories" in self._inputs else None
        self._schema = Schema.learn(table) if table else None
        if names and len(set(names)) < len(names):
            validation.as_table(X).select(names)  # raises, naming the repeated column
        with advising(f"{type(self).__name__} takes only numbers, so encode the column or use fivefold.train"):
            X = self._schema.encode(table) if self._schema else self._as_matrix(X)
        X = X if keep_sparse else self._dense_if_needed(X)
        self.n_features_in_ = X.shape[1]
        if names:
            self.feature_names_in_ = np.array(names, object)
        if check_finite and "missing" not in self._inputs:
            self._require_finite(X)
        categorical = validation.categorical_mask(getattr(self, "categorical_features", None), X.shape[1], names)
        if self._schema:
            categorical |= self._schema.categorical
        if keep_sparse and sparse.issparse(X):  # its categories are stored in full all the same
            validation.require_room_to_densify(X, int(categorical.sum()), type(self).__name__)
        y = self._encode_target(y, X.shape[0])
        return TrainingData(X, y, targets.as_weights(sample_weight, X.shape[0]), categorical)

    def _fit_in_shards(self, X: Any, y: Any, sample_weight: Any) -> Self:
        return import_module("fivefold.distributed.fitting").fit(self, X, y, sample_weight)

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[Any]:
        raise NotImplementedError

    def _prediction_data(self, X: Any, *, check_finite: bool = True, keep_sparse: bool = False) -> Any:
        """`X` in the form that `_training_data` gave it."""
        self._require_fitted()
        if self._schema is not None and not sparse.issparse(X):
            X = self._schema.encode(validation.as_table(validation.framed(X)))
        elif not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in validation.FLOAT_TYPES):
            X = self._as_matrix(validation.framed(X))
            X = X if keep_sparse else self._dense_if_needed(X)
        elif not X.flags.c_contiguous:
            X = np.ascontiguousarray(X)
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input"
            )
        if check_finite and "missing" not in self._inputs:
            self._require_finite(X)
        return X

    def _as_matrix(self, X: Any) -> Any:
        if not sparse.issparse(X):
            return validation.as_matrix(X, vars(self).get("feature_names_in_"))
        if "sparse" not in self._inputs or self._schema is not None:
            raise InputError(f"this {type(self).__name__} does not take sparse input; pass a frame or X.toarray()")
        return validation.as_matrix(X)

    def _dense_if_needed(self, X: Any) -> Any:
        return validation.densify(X, type(self).__name__) if self._densifies and sparse.issparse(X) else X

    def _require_finite(self, X: Any) -> None:
        validation.require_finite(X, type(self).__name__, vars(self).get("feature_names_in_"))

    def _threads_for(self, X: Any) -> int:
        """The threads to predict `X` with. Even counting the cores is too dear for a few rows."""
        return 1 if X.shape[0] < _FEWEST_ROWS_FOR_THREADS else thread_count(vars(self).get("n_jobs"))

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        X = self._prediction_data(X)
        return self._predictor.predict(X, self._threads_for(X))

    def _check_loaded(self) -> None:
        """Raise `InputError` unless the attributes read from a model file agree; kernels do not check shapes."""
        predictor, schema = vars(self).get("_predictor"), vars(self).get("_schema", "absent")
        if not isinstance(predictor, Predictor) or not isinstance(schema, Schema | None):
            raise InputError(f"its {type(self).__name__} lacks a predictor or a schema")
        self._require_loaded(vars(self).get("n_features_in_") == predictor.n_inputs, "n_features_in_")
        self._require_loaded(schema is None or len(schema.names) == predictor.n_inputs, "schema")
        names = vars(self).get("feature_names_in_")
        self._require_loaded(names is None or np.shape(names) == (predictor.n_inputs,), "feature_names_in_")

    def _require_loaded(self, agrees: bool, attribute: str) -> None:
        if not agrees:
            raise InputError(f"its {type(self).__name__}'s {attribute} does not agree with its predictor")


class Unsupervised(Estimator):
    """Its `fit` takes a `y` and ignores it, as a pipeline needs."""

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[Any]:
        return np.empty(0)


class Classifier(ClassifierMixin, Estimator):
    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable label for each row."""
        most_probable = self._outputs(X).argmax(axis=1)
        return self.classes_[most_probable]

    def _gives_probabilities(self) -> bool:
        """A learner of margins says no. Its predictor still turns them into rough ones, which `train` calibrates."""
        return True

    @available_if(lambda self: self._gives_probabilities())
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        return self._outputs(X)

    @available_if(lambda self: self._gives_probabilities())
    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self._outputs(X))

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.int32]:
        self.classes_, indices = targets.as_classes(y, n_rows)
        return indices

    def _with_class_weight(self, y: NDArray[np.int32], weights: NDArray[np.float64] | None) -> Any:
        """The weights with the `class_weight` parameter folded in; `None` if there is neither."""
        return targets.with_class_weight(self.class_weight, self.classes_, y, weights)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        classes = vars(self).get("classes_")
        agrees = isinstance(classes, np.ndarray) and classes.shape == (self._predictor.n_outputs,)
        self._require_loaded(agrees, "classes_")


class Regressor(RegressorMixin, Estimator):
    _multi_output: ClassVar[bool] = False  # takes a y of several columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._multi_output
        return tags

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A value for each row; or, for several targets, a row of them."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _encode_target(self, y: Any, n_rows: int) -> NDArray[np.float64]:
        return targets.as_values(y, n_rows, self._multi_output)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(self._multi_output or self._predictor.n_outputs == 1, "single target")
