"""The contest's tables: how they are split, and how predictions for the test quarter are scored."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split

TEST_SHARE = 0.25
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Table:
    name: str
    target: str
    task: str
    folder: Path  # holds train.csv and test.csv, and every contestant's predictions

    def loss(self, predictions: Path) -> float:
        """Log loss, or RMSE for regression."""
        truth = pl.read_csv(self.folder / "test.csv", infer_schema=False)[self.target]
        found = pl.read_csv(predictions, infer_schema=False)
        if self.task == "regression":
            errors = found["prediction"].cast(pl.Float64) - truth.cast(pl.Float64)
            return float(np.sqrt((errors**2).mean()))
        chances = np.zeros(len(truth))
        for label in truth.unique():
            if f"p_{label}" in found.columns:
                rows = (truth == label).to_numpy()
                chances[rows] = found[f"p_{label}"].cast(pl.Float64).to_numpy()[rows]
        return float(-np.log(np.maximum(chances, _LEAST_PROBABILITY)).mean())


def split_tables(source: Path, work: Path, seed: int, names: list[str]) -> list[Table]:
    """Split the tables that `source/index.json` lists (name, file, target, task), or those of them that are named."""
    tables = []
    for entry in json.loads((source / "index.json").read_text()):
        if names and entry["name"] not in names:
            continue
        table = Table(entry["name"], entry["target"], entry["task"], work / f"seed-{seed}" / entry["name"])
        if not (table.folder / "test.csv").exists():
            cells = pl.read_csv(source / entry["file"], infer_schema=False)
            labels = cells[table.target]
            stratified = table.task != "regression" and labels.unique_counts().min() > 1
            parts = train_test_split(
                np.arange(cells.height),
                test_size=TEST_SHARE,
                random_state=seed,
                stratify=labels if stratified else None,
            )
            table.folder.mkdir(parents=True, exist_ok=True)
            for rows, name in zip(parts, ("train.csv", "test.csv"), strict=True):
                cells[rows].write_csv(table.folder / name)
        tables.append(table)
    return tables
