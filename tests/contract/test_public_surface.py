"""All that users' programs may rely on is listed in public_surface.txt, a promise a line. No line may change or go.

To record what has been added:

    python tests/contract/test_public_surface.py

A line holds nothing that depends on the version of Python or of a library. What a function returns is named by that
call, as in `ff.explain().scale`, since the class's own name and module are private.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import os
import re
import runpy
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

import fivefold as ff
from fivefold import cli
from fivefold.data import examples
from fivefold.deploy.server.app import ROUTES

TESTS = Path(__file__).resolve().parents[1]
RECORD = TESTS / "contract" / "public_surface.txt"

# The keys under these are the user's own names, or settings that the search chose.
KEYED_BY_DATA = {"bandwidth", "loadings", "options", "parameters", "peaks", "probabilities", "width"}
KEYED_BY_METRIC = {"evaluate", "metrics", "scores", "test"}
# Whether there is an ensemble, or a score that needs a reason, is luck. `python` records one of each.
BY_LUCK = re.compile(r"\.ensemble\.\w+$|\*\.(baseline_)?reason$")
# With these settings an estimator has more methods or attributes.
SWITCHES = {"bootstrap": True, "early_stopping": True, "oob_score": True, "probability": True}


def recorded():
    return set(RECORD.read_text("utf-8").splitlines())


def literal(default):
    if isinstance(default, tuple):
        return f"({', '.join(map(literal, default))}{',' * (len(default) == 1)})"
    if default is None or type(default) in (bool, int, float, str):
        return repr(default)
    return getattr(default, "__name__", "...")


def parameters_of(name, function):
    """The required ones share a line, because one more of them would break every call."""
    parameters = inspect.signature(function).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    yield f"{name}() requires {', '.join(one.name for one in named if one.default is one.empty) or 'nothing'}"
    for position, one in enumerate(parameters):
        if one not in named:
            yield f"{name}({'*' if one.kind == one.VAR_POSITIONAL else '**'})"
            continue
        ways = [f"at {position}"] * (one.kind != one.KEYWORD_ONLY) + ["by name"] * (one.kind != one.POSITIONAL_ONLY)
        yield f"{name}({one.name}{'' if one.default is one.empty else f'={literal(one.default)}'}) {' or '.join(ways)}"


def keys_of(path, value):
    """Of JSON and the like, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from keys_of(f"{path}[]", item)
    elif isinstance(value, dict) and (parent := path.rpartition(".")[2].rstrip("() ")) not in KEYED_BY_DATA:
        for key, item in value.items():
            if not BY_LUCK.search(line := f"{path}.{key}"):
                yield line
            yield from keys_of(f"{path}.{'*' if parent in KEYED_BY_METRIC else key}", item)


def is_ours(thing):
    return thing.__module__.partition(".")[0] == "fivefold"


def members_of(name, instance):
    """Its methods, and its attributes whether they are stored or computed. An estimator's parameters are left out."""
    kind, stored = type(instance), set(getattr(instance, "__dict__", ()))
    if hasattr(kind, "_fields"):  # one more field would break unpacking
        yield f"{name} unpacks as {', '.join(kind._fields)}"
    yield from (f"{name} is a {base.__name__}" for base in (dict, list) if isinstance(instance, base))
    stored |= {field.name for field in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    stored -= set(instance.get_params(deep=False) if hasattr(kind, "get_params") else ())
    for member in stored.union(*(vars(base) for base in kind.__mro__ if is_ours(base))):
        found = inspect.getattr_static(instance, member)
        if member.startswith("_") or re.fullmatch(r"set_\w+_request", member):  # scikit-learn writes those
            continue
        if member in stored or inspect.isdatadescriptor(found) or not inspect.isroutine(found):
            yield f"{name}.{member}"
        elif hasattr(instance, member):  # some depend on a setting
            method = getattr(instance, member)
            yield from parameters_of(f"{name}.{member}", method) if callable(method) else [f"{name}.{member}"]


def result_of(name, value):
    if isinstance(value, pl.DataFrame):
        yield f"{name} has the columns {', '.join(value.columns)}"
    yield from keys_of(f"{name} ", value)
    if is_ours(type(value)):
        yield from members_of(name, value)


def small_table():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 150))
    table = pl.DataFrame({"a": a, "b": b, "colour": random.choice(["red", "blue"], 150)})
    return table.with_columns(label=np.where(a + noise / 2 > 0, "yes", "no"), amount=a + b + noise)


def names():
    for prefix, module in (("ff", ff), ("ff.metrics", ff.metrics), ("ff.plot", ff.plot)):
        for own_name in {*module.__all__, *dir(module)}:
            name, thing = f"{prefix}.{own_name}", getattr(module, own_name)
            yield name
            if inspect.isclass(thing) and issubclass(thing, Exception):
                yield from (f"{name} is a {base.__name__}" for base in thing.__mro__[1:-3])
            elif callable(thing) and is_ours(thing):
                yield from parameters_of(name, thing)


def fitted_models():
    """One of every kind, fitted afresh by the script that keeps their files."""
    X, y = (table := small_table()).select("a", "b"), table["a"] > 0
    for label, model, rows in runpy.run_path(str(TESTS / "model/fixtures/make.py"))["models"]():
        if not hasattr(model, "get_params"):
            yield from members_of(name := f"model[{model.task}]", model)
            if label == "model-blend":
                yield from (f"{name}.ensemble .{key}" for key in model.ensemble)
            if hasattr(model, "answers"):
                yield from result_of(f"{name}.answers()", model.answers(rows))
            continue
        kind, switches = type(model), {key: SWITCHES[key] for key in model.get_params(deep=False) if key in SWITCHES}
        switched = [kind(**switches).fit(X, y)] if switches and label.endswith(("binary", "regression")) else []
        for estimator in (kind(), model, *switched) if "estimator" not in model.get_params() else [model]:
            yield from members_of(f"ff.{kind.__name__}", estimator)


def results():
    table, store = small_table().drop("amount"), ff.Store("store")
    X, y, baskets = table.select("a", "b").to_numpy(), (table["label"] == "yes").to_numpy(), [["a", "b"], ["a"]]
    model, sentence = (
        ff.train(table, "label", trials=1, folds=2, models="logistic"),
        ff.Sentence(["a"], ["X"], [0], ["root"]),
    )
    returned = {
        "ff.DecisionTreeClassifier.tree_": ff.DecisionTreeClassifier().fit(X, y).tree_,
        "ff.DependencyParser.evaluate()": ff.DependencyParser(max_iter=1).fit([sentence]).evaluate([sentence]),
        "ff.LinearRegression.summary()": ff.LinearRegression().fit(X, y).summary(),
        "ff.Sentence": sentence,
        "ff.Store": store,
        "ff.Store.add()": store.add(model, "m"),
        "ff.Store.history()": store.history(),
        "ff.ValueIteration.evaluate()": ff.ValueIteration().fit("FrozenLake-v1").evaluate("FrozenLake-v1", 2),
        "ff.association_rules()": ff.association_rules(baskets),
        "ff.explain()": ff.explain(model, table),
        "ff.frequent_itemsets()": ff.frequent_itemsets(baskets),
        "ff.metrics.cross_validate()": ff.metrics.cross_validate(ff.Ridge(), X, y, cv=2),
        "ff.metrics.learning_curve()": ff.metrics.learning_curve(ff.Ridge(), X, y, cv=2),
        "ff.metrics.loss_curve()": ff.metrics.loss_curve([2.0, 1.0, 1.0]),
        "ff.metrics.paired_comparison()": ff.metrics.paired_comparison(ff.metrics.accuracy_score, y, y, X[:, 0] > 0),
        "ff.monitor()": ff.monitor(model, table),
        "ff.partial_dependence()": ff.partial_dependence(model, table, "a"),
        "ff.permutation_importance()": ff.permutation_importance(model, table),
        "ff.profile()": ff.profile(table, "label"),
        "model[binary].evaluate()": (scores := model.evaluate(table)),
        "model[binary].evaluate() of one class": model.evaluate(table.filter(label="no"))["roc_auc"],
        "model[binary].evaluate() with no baseline": scores["mcc"],
        "model[binary].evaluate().confusion": scores.confusion,
        "model[binary].leaderboard": model.leaderboard,
        "model[binary].rows_to_label()": model.rows_to_label(table.drop("label")),
    }
    for name, value in returned.items():
        yield from result_of(name, value)


def python():
    return [*names(), *fitted_models(), *results()]


def arguments_of(name, command, defaults):
    arguments = [one for one in command.assemble_argument_collection(default_parameter=defaults) if not one.children]
    yield f"{name} requires {', '.join(one.name for one in arguments if one.required) or 'nothing'}"
    for one in arguments:
        count, repeats = one.token_count()
        facts = [f"at {one.index}"] * (one.index is not None) + ["takes a value"] * count + ["repeats"] * repeats
        default = one.field_info.default
        facts += [] if default is one.field_info.empty else [f"default {literal(default)}"]
        for spelling in one.names:
            yield f"{name} {spelling}: {', '.join(facts)}"
            yield from (f"{name} {spelling}={choice}" for choice in one.get_choices() or ())


def commands():
    def under(name, app):
        for word in app:
            if word.startswith("-"):
                yield from [f"{name} {word}"] * (app is root)
            elif app[word].default_command is None:
                yield from under(f"{name} {word}", app[word])
            else:
                yield from arguments_of(f"{name} {word}", app[word], root.default_parameter)

    root = cli._app()
    return [*under("fivefold", root), *(f"example {name}, of {target}" for name, target in examples.TARGETS.items())]


def run(line):
    with contextlib.redirect_stdout(printed := io.StringIO()), contextlib.redirect_stderr(said := io.StringIO()):
        assert cli.main(line.split()) == 0, said.getvalue()
    return printed.getvalue()


def train_two():
    small_table().write_csv("t.csv")
    quick = "--folds 2 --store store --json"
    return [
        run(
            f"train t.csv --target label --ignore amount --models logistic --trials 1 --cost fn=2 --name label {quick}"
        ),
        run(f"train t.csv --target amount --ignore label --models ridge --trials 1 --name amount {quick}"),
    ]


def outputs():
    printed = [("train", text) for text in train_two()]
    small_table().with_columns(label=pl.when(pl.int_range(150) < 60).then("label")).write_csv("few.csv")
    lines = [
        "train few.csv --target label --ignore amount --semi-supervised --trials 4 --folds 2 --name label",
        "train t.csv --target label --target amount --models tree --trials 1 --folds 2 --name both",
        *(f"evaluate {name} t.csv" for name in ("label:1", "amount", "both")),
        "explain label:1 t.csv",
        "predict label:1 t.csv",
        "export amount --onnx amount.onnx",
        "monitor label:1 t.csv",
        "models compare label:1 label:2 t.csv",
        *(f"models {action} label:1" for action in ("show", "promote")),
        "models promote label:2",
        "models rollback label",
        "models remove label:2",
        *(f"models {action}" for action in ("list", "history", "verify")),
    ]
    lines = [f"{line} --store store" for line in lines] + [
        *(f"{command} t.csv --target label" for command in ("profile", "cluster", "reduce", "density", "anomalies")),
        "density t.csv --method histogram",
        "baskets t.csv",
        "reinforce FrozenLake-v1 --episodes 20",
        "algorithms",
        "warmup",
    ]
    printed += [(re.match(r"(models )?\w+", line)[0], run(f"{line} --json")) for line in lines]
    takes_json = {line.partition(" --json:")[0].removeprefix("fivefold ") for line in commands() if " --json:" in line}
    assert takes_json == {command for command, _ in printed}, "run each command that takes --json above"
    for command, text in printed:
        yield from keys_of(f"{command} --json ", json.loads(text))
    for line in (
        *(f"predict {name} t.csv --store store" for name in ("label", "amount", "both", "label --explain 1")),
        "explain label t.csv --store store",
        "explain label --store store",
        *(f"{command} t.csv" for command in ("cluster", "reduce --components 2", "density", "anomalies", "baskets")),
    ):
        run(f"{line} --out out.csv")
        yield f"{line.removesuffix(' --store store')} writes {', '.join(pl.read_csv('out.csv').columns)}"


def statuses():
    def status(line, out=None):
        with contextlib.redirect_stdout(out or io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return cli.main(line.split())

    table = small_table()
    ff.save(ff.train(table, "amount", trials=1, folds=2, models="ridge"), "m.ffm")
    table.with_columns(pl.col("a") + 5).write_csv("moved.csv")
    yield f"{status('monitor m.ffm moved.csv')} done"
    yield f"{status('monitor m.ffm moved.csv --no-such-flag')} bad usage"
    yield f"{status('monitor m.ffm absent.csv')} bad input"
    yield f"{status('monitor m.ffm moved.csv --fail-on-drift')} a gate failed"
    with mock.patch("fivefold.base.catalog.learners", side_effect=KeyboardInterrupt):
        yield f"{status('algorithms')} interrupted"
    with mock.patch("fivefold.base.catalog.learners", side_effect=ZeroDivisionError), pytest.raises(ZeroDivisionError):
        status("algorithms")
    yield "1 a bug, by an uncaught exception"
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        yield f"{status('algorithms', pipe)} the reader closed the pipe"


def environment():
    for path in Path(ff.__file__).parent.rglob("*.py"):
        for found in re.finditer(r'(?:environ\.get|getenv)\("(\w+)"|"(FIVEFOLD_\w+)"', path.read_text("utf-8")):
            yield found[1] or found[2]


def routes():
    train_two()
    rows = small_table().head(40).to_dicts()
    tensors = [
        {"name": name, "datatype": datatype, "shape": [1], "data": [rows[0][name]]}
        for name, datatype in (("a", "FP64"), ("b", "FP64"), ("colour", "BYTES"))
    ]
    with runpy.run_path(str(TESTS / "deploy/server/conftest.py"))["running"]("store") as server:
        for name in ("label", "amount"):
            ids = [one["id"] for one in server.predict(name, rows)["predictions"]]
            labels = [{"id": one, "label": row[name]} for one, row in zip(ids, rows, strict=True)]
            bodies = {"predict": {"rows": rows}, "labels": {"labels": labels}, "infer": {"id": "a", "inputs": tensors}}
            for method, path in ((method, path) for methods, path, _ in ROUTES for method in methods.split()):
                body = bodies.get(path.rpartition("/")[2])
                answer = server.request(method, path.format(name=name, version=1), json=body).raise_for_status()
                yield f"{method} {path} gives {(media := answer.headers['content-type'].partition(';')[0])}"
                if media == "application/json" and path != "/openapi.json":
                    yield from keys_of(f"{method} {path} ", answer.json())
            as_csv = server.post(f"/models/{name}/predict", json={"rows": rows}, headers={"accept": "text/csv"})
            yield f"POST /models/{name}/predict writes {as_csv.text.splitlines()[0]}"
            outputs = server.get(f"/v2/models/{name}").json()["outputs"]
            yield from (f"GET /v2/models/{name} lists the output {one['name']} of {one['datatype']}" for one in outputs)
        yield from keys_of("a refusal ", server.get("/models/absent/monitor").json())
        for path, operations in server.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                queries = (one["name"] for one in operation["parameters"] if one["in"] == "query")
                yield from (f"{method.upper()} {path} takes ?{query}" for query in queries)
        for family in text_string_to_metric_families(server.get("/metrics").text):
            yield from (f"GET /metrics has {one.name}{{{','.join(sorted(one.labels))}}}" for one in family.samples)


PARTS = {part.__name__: part for part in (python, commands, outputs, statuses, environment, routes)}


def surface(part):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings(action="ignore"):
        return {f"{part}: {line}" for line in PARTS[part]()}


@pytest.mark.parametrize("part", PARTS)
def test_the_public_surface_is_as_recorded(part):
    promised, found = {line for line in recorded() if line.startswith(f"{part}: ")}, surface(part)
    if broken := sorted(promised - found):
        advice = "These promises are broken. Restore them; to rename something, keep the old name as an alias."
        pytest.fail("\n".join([advice, *broken]), pytrace=False)
    if added := sorted(found - promised):
        advice = (
            "These are new. Make them private, or promise them for good: python tests/contract/test_public_surface.py"
        )
        pytest.fail("\n".join([advice, *added]), pytrace=False)


if __name__ == "__main__":
    before = recorded()
    lines = sorted(before.union(*map(surface, PARTS)))
    RECORD.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")
    print(*(line for line in lines if line not in before), f"{len(lines) - len(before):,} lines added", sep="\n")
