"""The usual hand-made service, at its quickest: no validation, no frame, no thread pool and no log."""

import os

import numpy as np
import polars as pl
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from lightgbm import LGBMClassifier


def make_app() -> FastAPI:
    table, target = pl.read_parquet(os.environ["TABLE"]), os.environ["TARGET"]
    names = [name for name in table.columns if name != target]
    codes = {
        name: {value: code for code, value in enumerate(table[name].unique())}
        for name in names
        if not table[name].dtype.is_numeric()
    }

    def matrix(rows: list[dict]) -> np.ndarray:
        return np.array([[codes[n].get(row[n]) if n in codes else row[n] for n in names] for row in rows], float)

    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(matrix(table.to_dicts()), table[target].to_numpy())
    app = FastAPI()

    @app.post("/models/model/predict")
    async def predict(request: Request) -> JSONResponse:
        return JSONResponse({"probabilities": model.predict_proba(matrix((await request.json())["rows"])).tolist()})

    return app
