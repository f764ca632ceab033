"""The page in headless Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from fivefold.cli import main

CHROMIUM = shutil.which("chromium")
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text()

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


@pytest.fixture
def opened(browser, tmp_path):
    """Opens the test's report. Gives its tab, and a list of all that it says or asks for."""
    tab, address, events = browser.new_page(), (tmp_path / "report.html").as_uri(), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda what: events.append(what))
    tab.on("request", lambda request: request.url == address or events.append(request))

    def open_report():
        tab.goto(address)
        return tab, events

    yield open_report
    tab.close()


def counts(tab):
    return [float(text.replace(",", "")) for text in tab.locator(".outcome > output").all_inner_texts()]


def layout_faults(tab):
    faults = []
    for width in (1280, 390):
        tab.set_viewport_size({"width": width, "height": 900})
        faults += tab.evaluate(LAYOUT_FAULTS)
    return faults


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("kind", ["binary", "crowded", "regression"])
def test_a_report_is_quiet_and_tidy_and_its_slider_works(request, report, opened, kind, lang):
    model = request.getfixturevalue(kind)
    report(model, lang=lang)
    tab, events = opened()
    assert layout_faults(tab) == []
    before, seen = counts(tab), set()
    for key in ("Home", "End"):
        tab.locator("input[type=range]").press(key)
        seen.add(tuple(counts(tab)))
    assert len(seen) == 2 and {sum(one) for one in (before, *seen)} == {model.rows // 5}
    assert events == []


def test_a_profile_is_quiet_and_tidy(crowded_table, tmp_path, opened):
    crowded_table.write_parquet(data := tmp_path / "a.parquet")
    target, path = crowded_table.columns[-1], tmp_path / "report.html"
    assert main(["profile", str(data), "--target", target, "--report", str(path), "--lang", "zh"]) == 0
    tab, events = opened()
    assert layout_faults(tab) == [] and events == []


@pytest.mark.parametrize("command", ["cluster", "reduce", "density", "anomalies", "baskets --min-support 0.1"])
def test_a_page_without_labels_is_quiet_and_tidy(crowded_table, tmp_path, opened, command):
    crowded_table.write_parquet(data := tmp_path / "a.parquet")
    for lang in ("en", "zh"):
        assert main([*command.split(), str(data), "--report", str(tmp_path / "report.html"), "--lang", lang]) == 0
        tab, events = opened()
        assert layout_faults(tab) == [] and events == [] and "英文" not in tab.inner_text("#verdict")


def test_the_slider_counts_and_prices_as_the_model_would(binary, customers, report, opened):
    rows = customers(400, seed=1)
    report(binary, rows)
    tab, events = opened()
    p, left = binary.predict_proba(rows)[:, 0], (rows["churn"] == "left").to_numpy()

    def at(threshold):
        flagged = p >= threshold
        return [int(one.sum()) for one in (flagged & left, ~flagged & left, flagged & ~left, ~flagged & ~left)]

    assert counts(tab) == at(0.5)
    tab.locator("input[type=range]").fill("30")
    tab.locator(".outcome input").first.fill("7")
    found, missed, alarms, _ = counts(tab)
    assert counts(tab) == at(0.3) and tab.inner_text(".step") == "30%"
    assert tab.inner_text(".cost") == f"{7 * missed + alarms:,.0f}"
    assert tab.locator("[data-above]").first.inner_text() == f"{found / left.sum():.1%}"
    tab.click(".cheapest")
    assert tab.inner_text(".cost") == f"{min(np.dot(at(step / 100), [0, 7, 1, 0]) for step in range(101)):,}"
    tab.click("[type=reset]")
    expect(tab.locator(".cost")).to_have_text(str(sum(at(0.5)[1:3])))
    assert events == []


def test_these_checks_see_a_bad_page(tmp_path, opened):
    bad = "<p>a<span style='margin-left: -6px'>b</span><p style='margin-left: 380px'>wide<img src=absent.png>"
    (tmp_path / "report.html").write_text(f"{bad}<script>absent()</script>")
    tab, events = opened()
    assert set(layout_faults(tab)) == {"overlap: a | b", "cut off: wide", "the page scrolls sideways"}
    assert {"Request", "Error"} <= {type(event).__name__ for event in events}
