"""Every word and warning has its Chinese."""

import ast
import re
from pathlib import Path

import fivefold as ff
from fivefold.base import catalog
from fivefold.metrics._registry import METRICS
from fivefold.report.page.cautions import cautions_of, in_chinese, topic_of
from fivefold.report.page.language import WORD_FILES, Language, read_toml

SOURCE = Path(ff.__file__).parent
SENTENCES = read_toml("cautions.toml")["sentences"]
# These word the warnings that they return; everywhere else a warning is the argument of `warn`.
FINDERS = [*SOURCE.glob("data/profiling/[!_v]*.py"), SOURCE / "search/cautions.py", SOURCE / "search/finishing.py"]


def holes(template):
    return set(re.findall(r"\{(\w+)\}", template))


def test_both_languages_have_the_same_holes():
    words = {key: entry for name in WORD_FILES for key, entry in read_toml(name).items()}
    assert len(words) == sum(len(read_toml(name)) for name in WORD_FILES)
    entries = [entry for key, entry in words.items() if key != "units"] + SENTENCES
    assert [entry for entry in entries if holes(entry["en"]) != holes(entry["zh"])] == []
    names = [f"{group}-{metric.name}" for metric in METRICS for group in ("metric", "meaning")]
    assert {*names, *(f"learner-{learner.name}" for learner in catalog.learners() if learner.tasks)} <= words.keys()


def phrases(node, is_warning):
    """The fixed parts of the warnings under a node."""
    if isinstance(node, ast.Raise) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        return
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func)
        is_warning = name.endswith(("warn", "warn_of_test")) or (is_warning and not name.startswith(("_log", "re.")))
    if is_warning and isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from (part for part in re.split("[,;:] ", node.value) if len(part.split()) > 3)
    for child in ast.iter_child_nodes(node):
        yield from phrases(child, is_warning)


def test_the_catalogue_knows_every_warning_in_the_source():
    known = "\n".join(entry["en"] for entry in SENTENCES)
    paths = [
        path
        for package in ("base", "data", "model", "search", "unsupervised")
        for path in (SOURCE / package).rglob("*.py")
    ]
    found = [
        (path.name, phrase.strip())
        for path in paths
        for phrase in phrases(ast.parse(path.read_text("utf-8")), path in FINDERS)
    ]
    assert [one for one in found if one[1] not in known] == []
    assert len(found) > 100


def test_every_sentence_of_the_catalogue_is_recognised():
    fillings = {"name": "'a, b'", "names": "'a', \"b's\"", "n": "1,200", "word": "x", "text": "x"}
    fillings |= {"rest": "pictures", "parts": "2 blank rows, and infinity in 1 row"}
    for entry in SENTENCES:
        warning = re.sub(r"\{([a-z]+)\d*\}", lambda hole: fillings[hole[1]], entry["en"]).replace("(s)", "s")
        assert all(part in in_chinese(warning) for part in re.findall("[\u4e00-\u9fff]+", entry["zh"])), warning
        assert "topic" not in entry or topic_of(warning) == entry["topic"]


def test_the_findings_of_a_messy_file_are_put_into_chinese(tmp_path):
    rows = [
        f"{at},{-999 if at < 5 else 20 + at % 40},{('北京', '北京 ', 'Oslo', 'OSLO')[at % 4]},1,"
        f"{'' if at % 20 else at},{int(at % 25 == 0)},{'是' if at % 25 == 0 else '否'}"
        for at in range(300)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["月报", "id,年龄,城市,常量,稀疏,副本,目标", *rows]), encoding="utf-8")
    found = ff.profile(tmp_path / "a.csv", "目标").warnings
    assert {"leak", "wild", "spellings", "unused", "imbalance", "missing", "reading"} <= set(map(topic_of, found))
    assert [one for one in found if re.search("[a-z]+ [a-z]+", in_chinese(one) or one)] == []


def test_an_unknown_warning_is_shown_in_english_and_marked():
    (caution,) = cautions_of(["a new warning of a leak"], Language("zh"))
    assert caution.grave and caution.lines == ["（以下为英文原文）a new warning of a leak"]


def test_a_chinese_page_holds_no_english_sentence(binary, report):
    page = report(binary, lang="zh")
    prose = [page.text(one) for tag in ("h2", "h3", "p", "th", "button") for one in page.root.iter(tag)]
    assert page.root.get("lang") == "zh-CN" and not [text for text in prose if re.search("[a-z]+ [a-z]+", text)]
