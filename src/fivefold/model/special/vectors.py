"""The model of several targets, or of a column of tag lists: a whole model for each target or tag."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.cells import as_text
from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.threads import usable_cores
from fivefold.data.sequences import TAG_SEPARATORS, tag_lists
from fivefold.data.sources import Reader
from fivefold.metrics._confusion import f1_score
from fivefold.metrics._decisions import accuracy_score
from fivefold.metrics._inputs import Floats
from fivefold.metrics._label_sets import hamming_loss
from fivefold.model.predictions import result_columns
from fivefold.model.special.structured import StructuredModel, judge, scored
from fivefold.model.special.tabular import Tabular, kinds_of, typical_row
from fivefold.model.trained import Model
from fivefold.model.truth import read_groups, read_truth, read_weights

Flags = NDArray[np.bool_]

_METRICS_OF_EACH = {"binary": ["f1"], "multiclass": ["accuracy"], "regression": ["rmse", "mae", "r2"]}


@dataclass(eq=False, repr=False, kw_only=True)
class VectorModel(StructuredModel, Tabular):
    """`models` has each target's or tag's own model, which can be explained or reported on by itself."""

    _kind: ClassVar[str] = "vector_model"
    _version: ClassVar[int] = 1

    models: dict[str, Model]
    _reader: Reader
    _separator: str | None = None  # of tags, if the target is one column of them

    @property
    def task(self) -> str:  # type: ignore[override]
        return "multilabel" if all(one.task == "binary" for one in self.models.values()) else "multi-output"

    def predict(self, rows: Any) -> Any:
        """A matrix with a column for each target; or for each row, a list of its tags."""
        answers = self.answers(rows)
        if self._separator:
            return answers["prediction"].to_list()
        chosen = answers.select(answers[f"{name}.prediction"] for name in self.models)
        return (
            chosen.to_numpy() if len(set(chosen.dtypes)) == 1 else np.array(chosen.rows(), object).reshape(chosen.shape)
        )

    def predict_proba(self, rows: Any) -> Floats:
        """For each row, the probability of each tag, or of each target's positive class."""
        if self.task != "multilabel":
            raise InputError("not every target has two classes; use answers, or one of models")
        pairs = zip(self.models.values(), self._outputs(self._read(rows), warn_user), strict=True)
        return np.column_stack([own[:, model._rule.positive] for model, own in pairs])

    @property
    def _inputs(self) -> dict[str, str]:
        return {name: kind for one in self.models.values() for name, kind in kinds_of(one._columns).items()}

    @property
    def _example(self) -> dict[str, Any]:
        return {name: cell for one in self.models.values() for name, cell in typical_row(one._columns).items()}

    def _outputs(self, table: Table, warn: Warn) -> list[Floats]:
        """The models mostly have the same columns, which are then read, and warned of, once."""
        read: dict[Any, Any] = {}
        outputs = []
        for model in self.models.values():
            if (key := tuple(kinds_of(model._columns).items())) not in read:
                read[key] = model._columns.read(table, (lambda _: None) if read else warn)
            outputs.append(model._outputs_for(read[key]))
        return outputs

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        outputs = self._outputs(table, warn)
        if not self._separator:
            pairs = zip(self.models.items(), outputs, strict=True)
            return pl.DataFrame(
                [one.alias(f"{name}.{one.name}") for (name, model), own in pairs for one in result_columns(model, own)]
            )
        tags = np.array(list(self.models), object)
        lists = pl.Series("prediction", [tags[row].tolist() for row in self._flags(outputs)], pl.List(pl.String))
        return pl.DataFrame(
            [lists, *(pl.Series(f"p_{tag}", own[:, 1]) for tag, own in zip(tags, outputs, strict=True))]
        )

    def _flags(self, outputs: list[Floats]) -> Flags:
        pairs = zip(self.models.values(), outputs, strict=True)
        return np.column_stack([model._rule.decide(own[:, :2]) == model._rule.positive for model, own in pairs])

    def _as_json(self, answers: pl.DataFrame) -> list[dict[str, Any]]:
        if self._separator:
            return [
                {"prediction": tags, "probabilities": dict(zip(self.models, rest, strict=True))}
                for tags, *rest in answers.rows()
            ]

        def of_row(row: tuple[Any, ...]) -> dict[str, Any]:
            cells, answer = iter(row), dict[str, dict[str, Any]](prediction={})
            for name, model in self.models.items():
                answer["prediction"][name] = next(cells)
                if model._classes is None:
                    for end in ("lower", "upper") if model._intervals else ():
                        answer.setdefault(end, {})[name] = next(cells)
                else:
                    answer.setdefault("probabilities", {})[name] = {
                        as_text(label): next(cells) for label in model._classes.tolist()
                    }
            return answer

        return list(map(of_row, answers.rows()))

    def _scores(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        scores = self._of_label_sets(table, warn) if self.task == "multilabel" else {}
        for name, model in () if self._separator else self.models.items():
            sample = model._labelled(table, (lambda _: None) if scores else warn)
            own = model._scores(model._rule, sample.truth, model._predictor.predict(sample.X, usable_cores()))
            scores |= {f"{name}.{metric}": own[metric] for metric in (model.metric, *_METRICS_OF_EACH[model.task])}
        return scores

    def _of_label_sets(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        """On the rows that have every target. A tag that the model lacks counts as missed."""
        (truth, usable), first = self._truth(table, warn), next(iter(self.models.values()))
        if not usable.any():
            raise InputError("no row has a value for every target, so none can be scored")
        weights = (
            read_weights(table.select([first._weight])[0], usable)
            if first._weight and table.has(first._weight)
            else usable * 1.0
        )
        groups = read_groups(table.select([first._group])[0]) if first._group and table.has(first._group) else None
        groups = None if groups is None else np.unique(groups[usable], return_inverse=True)[1]
        priors = [np.tile(model._baseline.outputs, (len(truth), 1)) for model in self.models.values()]
        widths = (0, 0), (0, truth.shape[1] - len(self.models))
        ours, naive = (np.pad(self._flags(outputs), widths)[usable] for outputs in (self._outputs(table, warn), priors))
        of = partial(judge, truth=truth[usable], sample_weight=weights[usable])
        judges = {"hamming_loss": of(hamming_loss), "subset_accuracy": of(accuracy_score)}
        judges |= {f"{how}_f1": of(f1_score, average=how, zero_division=np.nan) for how in ("micro", "macro")}
        return scored(judges, ours, naive, groups)

    def _truth(self, table: Table, warn: Warn) -> tuple[Flags, Flags]:
        if self._separator:
            rows = list(map(set, tag_lists(table.select([self.target], "target")[0], self._separator)))
            tags = [*self.models, *sorted(set().union(*rows) - self.models.keys())]
            return np.array([[tag in row for tag in tags] for row in rows]), np.ones(len(rows), bool)
        columns = zip(table.select(list(self.models), "target"), self.models.values(), strict=True)
        codes, usable = zip(*(read_truth(column, model._classes, warn) for column, model in columns), strict=True)
        return np.transpose(codes) == [model._rule.positive for model in self.models.values()], np.all(usable, axis=0)

    def _check(self) -> None:
        are_models = isinstance(self.models, dict) and all(isinstance(one, Model) for one in self.models.values())
        self._require(are_models and len(self.models) > 1 and isinstance(self._reader, Reader), "a missing part")
        self._require(self._separator in (None, r"\s", TAG_SEPARATORS), "an unknown separator")
        self._require(not self._separator or self.task == "multilabel", "a tag of many classes")
