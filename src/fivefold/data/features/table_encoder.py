"""The features of `train`, as a scikit-learn transformer."""

from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin

from fivefold.base import targets, validation
from fivefold.base.columns import Column, Table, list_some
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, instance_of, one_of, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns
from fivefold.data.features.supervised import Supervision
from fivefold.data.reading import table_to_apply, table_to_learn
from fivefold.data.roles import role_of

_KINDS = one_of("number", "category", "text", "date", "ignore")
_MOST_NUMBERED_CLASSES = 10


class TableEncoder(TransformerMixin, Estimator):
    """Turns a table of numbers, categories, dates and free text into a matrix. See docs/features.md.

    `form` is "sparse" (scaled numbers and indicators; CSR if there is free text, else an array), "dense" (always
    an array), or "trees" (missing values and category codes stay). `kinds` overrides what some columns are taken for.
    Given `y`, categories of many levels get their mean targets: `fit_transform` computes a row's from the other `cv`
    folds, so use that, and not `transform`, for the training rows.

    Fitted: `kinds_`, by column; and `categorical_`, which marks the outputs that are codes of categories.
    """

    _rules: ClassVar = {
        "form": one_of("sparse", "dense", "trees"),
        "kinds": NONE | instance_of("a dict of kinds by column", Mapping),
        "target_type": one_of("auto", "binary", "multiclass", "continuous"),
        "cv": whole(2),
        "random_state": whole(0, 2**32 - 1),
    }

    def __init__(
        self,
        form: str = "sparse",
        *,
        kinds: Mapping[Any, str] | None = None,
        target_type: str = "auto",
        cv: int = 5,
        random_state: int = 0,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from these rows and encode them, each without sight of its own target."""
        self._forget_fit()
        self._check_parameters()
        given = _as_table(X)
        asked = self._asked_kinds(given)
        as_written = [name for name, kind in asked.items() if kind in ("category", "text", "ignore")]
        table, self._spellings = table_to_learn(given, as_written=as_written)
        self.n_features_in_ = len(table.columns)
        if given.named:
            self.feature_names_in_ = np.array(table.names, object)
        self.kinds_ = _kinds_of(table.select(table.names), asked, given.named)
        self._columns = InputColumns.learn(table.columns, self.kinds_, to_explain=False)
        inputs = self._columns.read(Table(table.columns, table.n_rows))
        supervision = None if y is None else self._supervision(y, table.n_rows)
        encoding, matrix = Encoding.learn(inputs, self._columns.schema.kinds, self.form, supervision)
        self.categorical_, self._predictor = encoding.category_flags, encoding
        return matrix

    def transform(self, X: Any) -> Any:
        self._require_fitted()
        table = _as_table(X)
        if not (table.named and hasattr(self, "feature_names_in_")):
            if len(table.columns) != self.n_features_in_:
                wanted = f"TableEncoder is expecting {self.n_features_in_} features as input"
                raise InputError(f"X has {len(table.columns)} features, but {wanted}")
            table = table.named_as(list(self.kinds_))
        return self._predictor.apply(self._columns.read(table_to_apply(table, self._spellings)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Such as `age`, `age: missing`, `city=Wuhan` and `joined: weekday`. N-grams are known by number only."""
        self._require_fitted()
        names = list(self.kinds_)
        given = names if input_features is None else list(input_features)
        if hasattr(self, "feature_names_in_") and given != names:
            raise InputError("input_features is not equal to feature_names_in_")
        if len(given) != len(names):
            raise InputError(f"input_features should have length equal to the number of features, {len(names)}")
        return np.array(self._predictor.names(self._columns, dict(zip(names, given, strict=True))), object)

    def _asked_kinds(self, table: Table) -> dict[str, str]:
        kinds = {}
        for key, kind in (self.kinds or {}).items():
            _KINDS.check(f"kinds[{key!r}]", kind)
            is_place = isinstance(key, int) and not table.named and 0 <= key < len(table.columns)
            kinds[table.names[key] if is_place else table.select([str(key)])[0].name] = kind
        return kinds

    def _supervision(self, y: Any, n_rows: int) -> Supervision:
        has_classes = _has_classes(np.asarray(y)) if self.target_type == "auto" else self.target_type != "continuous"
        y = targets.as_classes(y, n_rows)[1] if has_classes else targets.as_values(y, n_rows, multi_output=True)

        @cache
        def splits() -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
            rows = np.random.default_rng(self.random_state).permutation(n_rows)
            rows = rows[np.argsort(y[rows], kind="stable")] if has_classes else rows
            folds = np.arange(n_rows) % self.cv
            return [(rows[folds != fold], rows[folds == fold]) for fold in range(min(self.cv, n_rows))]

        return Supervision.of(y, has_classes, np.ones(n_rows), splits)

    def _check_loaded(self) -> None:
        columns, encoding = vars(self).get("_columns"), vars(self).get("_predictor")
        if not (isinstance(columns, InputColumns) and isinstance(encoding, Encoding) and encoding.takes(columns)):
            raise InputError("its TableEncoder has parts that do not fit together")
        spellings = vars(self).get("_spellings")
        self._require_loaded(
            isinstance(spellings, dict)
            and all(type(name) is str and type(own) is dict for name, own in spellings.items()),
            "spellings",
        )


def _as_table(X: Any) -> Table:
    if sparse.issparse(X):
        raise InputError("TableEncoder does not take sparse input; pass a frame or X.toarray()")
    return validation.as_table(validation.framed(X))


def _kinds_of(columns: list[Column], asked: dict[str, str], named: bool) -> dict[str, str]:
    found = {column.name: asked.get(column.name) or _kind_of(column, named) for column in columns}
    if unused := [name for name, kind in found.items() if kind in ("id", "empty", "nested")]:
        warn_user(f"TableEncoder leaves out {list_some(unused)}, as ids or empty columns; kinds= overrides that")
    if all(name in unused or kind == "ignore" for name, kind in found.items()):
        raise InputError("X has no column to encode")
    for column in columns:
        if column.remark:
            warn_user(column.remark)
    return found


def _kind_of(column: Column, named: bool) -> str:
    """Numbers in a bare matrix are all meant as features, and a constant does no harm."""
    kind, role = column.kind, role_of(column)
    return kind if role == "constant" or (role == "id" and kind == "number" and not named) else role


def _has_classes(y: NDArray[Any]) -> bool:
    if y.dtype.kind not in "iuf":
        return y.dtype != object or not all(isinstance(label, float) for label in y.ravel())
    return y.size == len(y) and (y % 1 == 0).all() and len(np.unique(y)) <= _MOST_NUMBERED_CLASSES
