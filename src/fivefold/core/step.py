"""What a model file is made of: steps that hold plain values and arrays, and need no scikit-learn."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError


class Step(ABC):
    """A dataclass whose fields are stored in the model file under its `_kind` and `_version`.

    Changing the fields, or what is computed from them, makes a new version. Where that only adds fields, their
    defaults give the earlier behaviour, so files of any earlier version load as they are.
    """

    _kind: ClassVar[str]
    _version: ClassVar[int]

    @abstractmethod
    def _check(self) -> None:
        """Raise `InputError` unless the fields are consistent. Called on load, because kernels trust their indices."""

    def _require(self, condition: Any, what: str) -> None:
        if not condition:
            raise InputError(f"its {self._kind} step has {what}")

    def _require_array(self, name: str, dtype: type[np.generic], shape: tuple[int | None, ...]) -> None:
        """Require a C-ordered array field of this type and shape; `None` stands for any length."""
        array = getattr(self, name)
        self._require(
            isinstance(array, np.ndarray)
            and array.dtype == dtype
            and array.flags.c_contiguous
            and array.ndim == len(shape)
            and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)),
            f"a malformed array {name!r}",
        )


class Predictor(Step):
    """A fitted learner: a function from a matrix of numbers to predictions."""

    @property
    @abstractmethod
    def n_inputs(self) -> int:
        """The number of columns that `predict` takes."""

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of columns that `predict` returns."""

    @abstractmethod
    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """A probability for each class, or a value for each target: (rows, n_outputs).

        `X` is a C-ordered float32 or float64 matrix, or a CSR matrix where the learner takes sparse input.
        """
