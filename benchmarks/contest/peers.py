"""One peer on one table. Run as a script in the peer's own environment, so it imports nothing of the project.

Arguments: the peer, the folder with train.csv and test.csv, the target, the task, the seconds, and the file to write.
That file is CSV with the columns that `fivefold predict` writes: `p_<class>`, or `prediction` for regression.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

THREADS = 2


def as_categories(train, test):
    """Text and dates as categories, which is all that the boosters can make of them."""
    train, test = train.copy(), test.copy()
    for name in train.columns:
        if not pd.api.types.is_numeric_dtype(train[name]):
            train[name] = train[name].astype("category")
            test[name] = test[name].where(test[name].isin(train[name].cat.categories)).astype(train[name].dtype)
    return train, test


def answers(model, rows, task):
    if task == "regression":
        return pd.DataFrame({"prediction": model.predict(rows)})
    return pd.DataFrame(model.predict_proba(rows), columns=[f"p_{label}" for label in model.classes_])


def lightgbm(X, y, test, task, seconds):
    from lightgbm import LGBMClassifier, LGBMRegressor

    X, test = as_categories(X, test)
    model = (LGBMRegressor if task == "regression" else LGBMClassifier)(n_jobs=THREADS, verbose=-1)
    return answers(model.fit(X, y), test, task)


def catboost(X, y, test, task, seconds):
    from catboost import CatBoostClassifier, CatBoostRegressor

    texts = [name for name in X.columns if not pd.api.types.is_numeric_dtype(X[name])]
    X, test = (
        part.assign(**{name: part[name].astype(object).fillna("").astype(str) for name in texts}) for part in (X, test)
    )
    kind = CatBoostRegressor if task == "regression" else CatBoostClassifier
    model = kind(thread_count=THREADS, cat_features=texts, verbose=False, allow_writing_files=False)
    return answers(model.fit(X, y), test, task)


def flaml(X, y, test, task, seconds):
    from flaml import AutoML

    X, test = as_categories(X, test)
    kind, metric = ("regression", "rmse") if task == "regression" else ("classification", "log_loss")
    model = AutoML()
    model.fit(X, y, task=kind, metric=metric, time_budget=seconds, n_jobs=THREADS, seed=0, verbose=0)
    return answers(model, test, task)


def autogluon(X, y, test, task, seconds, **options):
    from autogluon.tabular import TabularPredictor

    metric = "root_mean_squared_error" if task == "regression" else "log_loss"
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(y.name, problem_type=task, eval_metric=metric, path=f"{folder}/model", verbosity=0)
        model.fit(X.assign(**{y.name: y}), time_limit=seconds, num_cpus=THREADS, **options)
        if task == "regression":
            return pd.DataFrame({"prediction": model.predict(test)})
        return model.predict_proba(test).add_prefix("p_")


def autogluon_bagged(X, y, test, task, seconds):
    return autogluon(X, y, test, task, seconds, num_bag_folds=5)


def main():
    peer, folder, target, task, seconds, out = sys.argv[1:]
    labels = {} if task == "regression" else {target: str}
    train, test = (
        pd.read_csv(Path(folder, name), keep_default_na=False, na_values=[""], dtype=labels)
        for name in ("train.csv", "test.csv")
    )
    run = globals()[peer.replace("-", "_")]
    found = run(train.drop(columns=target), train[target], test.drop(columns=target), task, float(seconds))
    found.to_csv(out, index=False)


if __name__ == "__main__":
    main()
