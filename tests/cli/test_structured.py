import contextlib
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fivefold as ff
from fivefold.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

QUICK = "--trials 1 --folds 2"
TASKS = {  # the data, the options, and a metric with its least value
    "multilabel": (
        "table.csv",
        "--target high --target 左 --ignore tags --ignore value --models logistic",
        "micro_f1",
        0.8,
    ),
    "tags": (
        "table.csv",
        "--target tags --task multilabel --ignore high --ignore 左 --models logistic",
        "micro_f1",
        0.8,
    ),
    "multi-output": ("table.csv", "--target value --target high --ignore tags --ignore 左", "value.r2", 0.5),
    "ranking": ("rank.txt", "", "ndcg@10", 0.9),
    "tagging": ("names.conll", "", "span_f1", 0.9),
    "parsing": ("trees.conllu", "", "las", 0.9),
    "transduction": ("sounds.tsv", "--task transduction", None, None),
}


def run(command):
    with contextlib.redirect_stdout(out := io.StringIO()):
        assert main(command.split()) == 0
    return out.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("structured"), np.random.default_rng(0)
    a, b = random.normal(size=(2, 300)).round(2)
    tags = [",".join(["1"] * int(x > 0) + ["300"] * int(y < 0)) for x, y in zip(a, b, strict=True)]
    targets = {
        "high": np.where(a > 0, "yes", "no"),
        "左": (b < 0) * 1,
        "tags": tags,
        "value": a + random.normal(size=300) / 5,
    }
    pl.DataFrame({"a": a, "b": b, **targets}).write_csv(folder / "table.csv")
    lines = [
        f"{int(x > 0) * (row >= 10)} qid:{row // 10} 1:{x} 2:{y} # doc\n"
        for row, (x, y) in enumerate(zip(a, b, strict=True))
    ]
    (folder / "rank.txt").write_text("".join(lines))
    words = ["".join(random.choice([*"东南西北山河"], 2)) for _ in range(60)]
    (folder / "names.conll").write_text("".join(f"我 O\n在 O\n{one[0]} B-LOC\n{one[1]} I-LOC\n\n" for one in words))
    trees = [ff.Sentence(["看", word], ["VERB", "NOUN"], [0, 1], ["root", "obj"]) for word in words]
    (folder / "trees.conllu").write_text("".join(f"# sent_id = {at}\n{one}" for at, one in enumerate(trees)))
    spellings = ["null", "nan", *("".join(random.choice([*"nulax"], 4)) for _ in range(200))]
    (folder / "sounds.tsv").write_text(
        "".join(f"{one}\t{' '.join(one.upper().replace('X', 'KS'))}\n" for one in spellings)
    )
    with contextlib.chdir(folder):
        for task, (data, options, _, _) in TASKS.items():
            Path(f"{task}.json").write_text(
                run(f"train {data} {options} {QUICK} --out {task}.ffm --report {task}.html --json")
            )
    return folder


@pytest.fixture(autouse=True)
def _in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("task", TASKS)
def test_each_task_trains_evaluates_and_predicts(task):
    (data, _, metric, least), trained = TASKS[task], json.loads(Path(f"{task}.json").read_text())
    evaluated = json.loads(run(f"evaluate {task}.ffm {data} --json --report zh.html --lang zh"))
    assert (
        trained["task"] == evaluated["task"] == task.replace("tags", "multilabel")
        and trained["metric"] in trained["test"]
    )
    for result in (trained, evaluated):
        assert result["test"][metric]["value"] >= least if metric else result["test"]["edit_error"]["value"] < 0.02
    assert "各项分数" in Path("zh.html").read_text() and trained["metric"] in run(f"evaluate {task}.ffm {data}")
    for out in ("out.csv", "out.parquet", "out.json"):
        run(f"predict {task}.ffm {data} --out {out}")
    assert (
        len(pl.read_csv("out.csv"))
        == len(pl.read_parquet("out.parquet"))
        == len(ff.load(f"{task}.ffm").predict(data))
        == trained["rows"]
    )
    version = ff.Store("store").add(ff.load(f"{task}.ffm"), task)
    assert trained["metric"] in run(f"models show {version} --store store")


def test_the_columns_of_predictions():
    assert (
        run("predict multi-output.ffm table.csv").partition("\n")[0]
        == "value.prediction,value.lower,value.upper,high.prediction,high.p_no,high.p_yes"
    )
    assert ff.load("tags.ffm").predict([{"a": 3, "b": -3, "value": 3}, {"a": -3, "b": 3, "value": -3}]) == [
        ["1", "300"],
        [],
    ]
    ranked = pl.read_csv(io.StringIO(run("predict ranking.ffm rank.txt")))
    assert (
        ranked.columns == ["qid", "prediction", "rank"]
        and ranked.sort("qid", "rank")["rank"].to_list() == [*range(1, 11)] * 30
    )


def test_sentences_come_back_as_conll():
    assert run("predict parsing.ffm trees.conllu") == Path("trees.conllu").read_text()
    Path("raw.txt").write_text("我在西湖\n\n我\n")
    assert run("predict tagging.ffm raw.txt") == "我\tO\n在\tO\n西\tB-LOC\n湖\tI-LOC\n\n\n我\tO\n\n"
    assert ff.load("parsing.ffm").predict(["看 雨", []]) == [
        ff.Sentence(["看", "雨"], ["VERB", "NOUN"], [0, 1], ["root", "obj"]),
        ff.Sentence([], [], [], []),
    ]


def test_tables_and_lists_serve_as_well_as_files():
    table = {"文本": [f"我在{one}市" for one in "东南西北山河"], "标注": ["O O B-LOC I-LOC"] * 6}
    assert ff.train(table, "标注", task="tagging", trials=1).predict(["我在沙市"]) == [["O", "O", "B-LOC", "I-LOC"]]
    assert ff.train(ff.read_conllu("trees.conllu")).task == "parsing"
    pairs = pl.read_csv(
        "sounds.tsv", separator="\t", has_header=False, new_columns=["word", "sound"], infer_schema=False
    )
    pairs.write_csv("sounds.csv")
    model = ff.train("sounds.csv", "sound", task="transduction", trials=1)
    assert model.rows == 202 and model.predict("sounds.csv")[:2].tolist() == ["N U L L", "N A N"]
    lists = pl.read_csv("table.csv", schema_overrides={"tags": pl.String}).select(
        "a", "b", pl.col("tags").str.split(",")
    )
    assert list(ff.train(lists, "tags", trials=1, folds=2).models) == ["1", "300"]


@pytest.mark.parametrize(
    ("heading", "data", "options", "n_rows"),
    [
        ("", "names.conll", "--task tagging", 60),
        ("word tag\n", "names.conll", "--task tagging --target tag", 60),
        ("word\tsound\n", "sounds.tsv", "--task transduction --target sound", 202),
        ("word\tsound\n", "sounds.tsv", "--task transduction --header 1", 202),
    ],
)
def test_piped_data_may_have_a_header(heading, data, options, n_rows, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(heading.encode() + Path(data).read_bytes())))
    assert json.loads(run(f"train - {options} {QUICK} --out piped.ffm --json"))["rows"] == n_rows


def test_a_text_file_of_spans_is_known_by_its_content():
    Path("names.txt").write_bytes(Path("names.conll").read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert ff.train("names.txt", trials=1, folds=2).task == "tagging"


@pytest.mark.parametrize(("name", "ids"), [("sentence", "{0},{0},{0}"), ("Sentence #", "Sentence: {0},,")])
def test_a_table_may_have_a_token_a_row(name, ids):
    rows = [
        f"{cell},{word},x,{tag}\n"
        for at in range(20)
        for cell, word, tag in zip(ids.format(at).split(","), ["in", "NA", f"w{at}"], ["O", "B-LOC", "O"], strict=True)
    ]
    Path("tokens.csv").write_text(f"{name},Word,POS,Tag\n" + "".join(rows))
    model = ff.train("tokens.csv", "Tag", task="tagging", trials=1, folds=2)
    assert model.rows == 20 and model.evaluate("tokens.csv")["span_f1"]["value"] == 1
    assert model.predict("tokens.csv") == [["O", "B-LOC", "O"]] * 20


def test_tokens_need_their_sentences_and_tags():
    table = {"word": [*"我在他到"], "tag": [*"NVNV"]}
    with pytest.raises(ff.InputError, match="sentence_id"):
        ff.train(table, "tag", task="tagging", trials=1)
    with pytest.raises(ff.InputError, match="row 3 has no 'tag'"):
        ff.train(table | {"sentence_id": [1, 1, 2, 2], "tag": ["N", "V", None, "V"]}, "tag", task="tagging", trials=1)


def test_a_tag_for_each_token_is_pointed_to_tagging():
    rows = [
        {"id": at, "tokens": ["a", f"w{at}", "b"][: 2 + at % 2], "ner_tags": [0, 1, 0][: 2 + at % 2]}
        for at in range(30)
    ]
    Path("s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for data in ("s.jsonl", pl.DataFrame(rows)):
        with pytest.raises(ff.InputError, match="add --task tagging"):
            ff.train(data, "ner_tags")
    assert ff.train("s.jsonl", "ner_tags", task="tagging", trials=1, folds=2).predict([["a", "w1"]]) == [["0", "1"]]


@pytest.mark.parametrize("heading", ["", "word,sound\n", "lexeme,reading\n"])
def test_a_csv_of_pairs_needs_no_header(heading):
    Path("pairs.csv").write_text(heading + Path("sounds.tsv").read_text().replace("\t", ","))
    model = ff.train("pairs.csv", task="transduction", trials=1, folds=2)
    assert model.rows == 202 and model.predict("pairs.csv")[:2].tolist() == ["N U L L", "N A N"]
    assert any("--header 1" in one for one in model.warnings) == (not heading)


def test_the_start_of_a_long_file_tells_its_task(monkeypatch):
    monkeypatch.setattr("fivefold.search.structured.choosing._TELLING_BYTES", 301)
    Path("long.txt").write_bytes(Path("names.conll").read_bytes())
    assert ff.train("long.txt", trials=1, folds=2).task == "tagging"


def test_json_lists_are_sequences():
    Path("lists.json").write_text('[["我", "在"], "我"]')
    assert ff.load("tagging.ffm").predict("lists.json") == [["O", "O"], ["O"]]
    Path("lists.json").write_text('["lax", "null"]')
    assert run("predict transduction.ffm lists.json") == "source,prediction\nlax,L A K S\nnull,N U L L\n"


def test_a_series_is_a_list_of_sequences():
    assert ff.load("tagging.ffm").predict(pl.Series([["我"], ["我", "在"]])) == [["O"], ["O", "O"]]
    assert ff.load("transduction.ffm").predict(np.array(["lax"])).tolist() == ["L A K S"]


def test_a_header_in_another_case_is_not_data():
    Path("upper.txt").write_text("Source\nlax\n")
    with pytest.raises(ff.InputError, match="'Source'"):
        ff.load("transduction.ffm").predict("upper.txt")


def test_a_query_is_never_split(monkeypatch):
    sizes, fit = [], ff.GradientBoostingRanker.fit
    monkeypatch.setattr(
        ff.GradientBoostingRanker,
        "fit",
        lambda self, X, y, ids: sizes.append(np.unique(ids, return_counts=True)[1]) or fit(self, X, y, ids),
    )
    table = ff.read_table("rank.txt").rename({"qid": "查询", "label": "相关"}).sample(fraction=1, shuffle=True, seed=0)
    ff.train(table, "相关", task="ranking", group="查询", trials=1, folds=3)
    assert list(map(len, sizes)) == [16, 16, 16, 24, 30] and set(np.concatenate(sizes)) == {10}


def test_several_targets_are_tested_on_rows_that_none_learnt():
    noise = dict(zip("abcd", np.random.default_rng(0).random((4, 400)), strict=True))
    model = ff.train(
        noise | {name: noise[name] > 0.5 for name in "cd"}, ["c", "d"], trials=1, folds=2, models="extra-trees"
    )
    assert model.test["hamming_loss"]["value"] > 0.4 and model.predict(noise).shape == (400, 2)


def test_one_target_of_lists_is_still_classes_but_says_so():
    table = {"x": range(90), "y": ["a", "b", "a;b"] * 30}
    assert any("--task multilabel" in one for one in ff.train(table, "y", trials=1, folds=2).warnings)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train table.csv --target a --target a", "twice"),
        ("train table.csv --target a --target nope", "'nope'"),
        ("train table.csv --target a --task ranking", "needs --group"),
        ("train table.csv --target value --task ranking --group high", "grade from 0"),
        ("train table.csv --target high --task tagging", "one other column"),
        ("train table.csv --task parsing", "a CoNLL-U file"),
        ("train names.conll --task parsing", "has no heads"),
        ("train names.conll --metric rmse", "span_f1"),
        ("train table.csv --target value --target high --metric micro_f1", "classes, unlike 'value'"),
        ("predict ranking.ffm t*.csv", "ranked together"),
        ("predict ranking.ffm rank.txt --out out.conll", "must end in"),
        ("train names.conll --weight w", "--weight does not apply"),
        ("train rank.txt --models forest", "lambdamart"),
        ("evaluate ranking.ffm table.csv", "'label'"),
        ("evaluate tagging.ffm trees.conllu", "no tag in the data"),
        ("explain parsing.ffm trees.conllu", "a model of parsing"),
    ],
)
def test_a_mistake_is_named(command, words, capsys):
    assert main(command.split()) == 2 and words in capsys.readouterr().err.splitlines()[-1]
