"""Keep two versions of a model, roll one back, and check new rows for drift."""

import tempfile

import polars as pl

import fivefold as ff

table = ff.read_table("breast-cancer").sample(fraction=1, shuffle=True, seed=0)
known, new = table[:400], table[400:]

with tempfile.TemporaryDirectory() as folder:
    store = ff.Store(folder)
    for learner in ("logistic", "tree"):
        version = store.promote(store.add(ff.train(known, "diagnosis", models=learner, trials=1), "diagnosis"))
        print(f"{version} ({learner}) is live, with a log loss of {version.test['log_loss']['value']:.3f}")
    print(f"Rolled back to {store.rollback('diagnosis')}")

    model, first = store.load("diagnosis"), table.columns[0]
    print("Drift in rows like the training data:", ff.monitor(model, new)["drift"])
    for column in ff.monitor(model, new.with_columns(pl.col(first) * 1.3))["columns"]:
        if column["drifted"]:
            print(f"After a change of unit, {column['name']}: {column['reason']}")
