import warnings
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import polars as pl
import pytest

import fivefold as ff

MARKUP = "</script></style><img src=x onerror=alert(1)>'\"{{7*7}}{n}&lt;"
_VOID_TAGS = ("meta", "link", "input", "col", "img")


class Page(HTMLParser):
    """A page as a tree, with its figures by their titles."""

    def __init__(self, html):
        super().__init__()
        self.html, self._builder = html, TreeBuilder()
        self.feed(html)
        self.root = self._builder.close()
        self.figures = {self.text(figure.find(".//h3")): figure for figure in self.root.iter("figure")}
        self.sections = {section.get("id"): self.text(section) for section in self.root.iter("section")}

    def handle_starttag(self, tag, attributes):
        self._builder.start(tag, dict(attributes))
        if tag in _VOID_TAGS:
            self._builder.end(tag)

    def handle_endtag(self, tag):
        assert self._builder.end(tag).tag == tag

    def handle_data(self, data):
        self._builder.data(data)

    @staticmethod
    def text(element):
        return " ".join("".join(element.itertext()).split())

    def bars(self, within):
        """The label and the figure of each."""
        element = self.figures[within] if isinstance(within, str) else within
        bars = [one for one in element.iter("div") if one.get("class", "").startswith("bar ")]
        return {self.text(bar[0]): self.text(bar[2]) for bar in bars}

    def rows(self, title):
        rows = self.figures[title].find(".//tbody")
        return [[self.text(cell[-1] if len(cell) else cell) for cell in row] for row in rows]


@pytest.fixture(scope="session")
def parse():
    return Page


@pytest.fixture
def report(tmp_path):
    def write(model, rows=None, lang="en"):
        model.report(tmp_path / "report.html", rows, lang)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return write


@pytest.fixture(scope="session")
def train():
    def quickly(table, target, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ff.FivefoldWarning)
            return ff.train(table, target, **{"trials": 1, "folds": 2, "models": "boosting"} | options)

    return quickly


@pytest.fixture(scope="session")
def customers():
    """`spend` follows from `age` and `plan`, and is noisier in one `city`; `churn` follows from `age` and `note`."""

    def make(n_rows=600, seed=0):
        random = np.random.default_rng(seed)
        age, plan = random.integers(18, 80, n_rows), random.choice(["basic", "plus", "家庭"], n_rows)
        city, angry = random.choice(["北京", "上海", "成都", "Oslo"], n_rows), random.random(n_rows) < 0.3
        chatter = [" ".join(random.choice(["bill", "call", "plan", "phone", "data", "咨询"], 8)) for _ in range(n_rows)]
        return pl.DataFrame(
            {
                "age": age,
                "plan": plan,
                "city": city,
                "joined": np.datetime64("2020-01-01") + random.integers(0, 1500, n_rows),
                "visits": np.where(random.random(n_rows) < 0.2, np.nan, random.poisson(9, n_rows)),
                "note": [text + " refund 信号太差" * bool(flag) for text, flag in zip(chatter, angry, strict=True)],
                "spend": age + 30 * (plan == "plus") + random.normal(size=n_rows) * np.where(city == "成都", 25, 3),
                "churn": np.where(random.logistic(size=n_rows) < (35 - age) / 10 + 3 * angry, "left", "stayed"),
            }
        ).fill_nan(None)

    return make


@pytest.fixture(scope="session")
def binary(train, customers):
    return train(customers(), "churn", ignore="spend")


@pytest.fixture(scope="session")
def regression(train, customers):
    return train(customers(), "spend", ignore=["churn", "note"])


@pytest.fixture(scope="session")
def crowded_table():
    """120 classes and 150 columns, whose names are long or are markup."""
    random = np.random.default_rng(0)
    y = np.arange(1200) % 120
    names = [f"{'W_long_name' * 9 if at % 2 else '很长的列名' * 9}{at}" for at in range(149)]
    table = {
        name: (y % (at + 5) * (at < 6) + random.normal(size=len(y))) * 10.0 ** (3 * (at % 6) - 6)
        for at, name in enumerate(names)
    }
    table[MARKUP] = [f"{code % 4}{MARKUP}" for code in y]
    return pl.DataFrame(table | {f"<b>{'目标' * 30}": [f"{code}{MARKUP if code % 2 else '类别' * 30}" for code in y]})


@pytest.fixture(scope="session")
def crowded(train, crowded_table):
    return train(crowded_table, crowded_table.columns[-1], models="tree")
