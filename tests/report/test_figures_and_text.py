"""What all charts share: a plain figure, and users' names kept as text."""

import gc
import io
import subprocess
import sys
import warnings
import weakref

import matplotlib
import pytest
from matplotlib.figure import Figure

import fivefold as ff
from fivefold.base.cells import display_width
from fivefold.report import fonts
from fivefold.report.wording import short_names

Y, P = [0, 0, 1, 1, 0, 1], [0.1, 0.4, 0.35, 0.8, 0.2, 0.9]


def test_no_pyplot_and_no_settings_are_touched():
    script = """
import sys, matplotlib, fivefold as ff
before = list(dict.items(matplotlib.rcParams))
assert ff.plot.residuals([1, 2], [2, 2])._repr_png_().startswith(b"\\x89PNG")
assert list(dict.items(matplotlib.rcParams)) == before and not {"matplotlib.pyplot", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_figure_saves_and_is_then_freed():
    figure = ff.plot.calibration_curve(Y, P)
    for kind, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
        figure.savefig(file := io.BytesIO(), format=kind)
        assert file.getvalue().startswith(start)
    alive = weakref.ref(figure)
    del figure
    gc.collect()
    assert alive() is None and dir(ff.plot) == ff.plot.__all__


@pytest.mark.parametrize("own", [True, False])
def test_calls_share_an_axes(own):
    figure = ff.plot.roc_curve(Y, P, name="_a", ax=None if own else Figure().add_subplot())
    assert ff.plot.roc_curve(Y, P[::-1], name="b", ax=figure.axes[0]) is figure
    (legend,) = figure.legends or [figure.axes[0].get_legend()]
    assert [text.get_text().split(":")[0] for text in legend.texts] == ["_a", "b", "chance"]
    assert len({line.get_color() for line in figure.axes[0].lines}) == 3


def test_names_stay_text():
    names = ["_first", r"$5 \oops $6"]
    y = [names[code] for code in Y]
    for figure in (ff.plot.roc_curve(y, dict.fromkeys(names, P)), ff.plot.confusion_matrix(y, y)):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(file := io.StringIO(), format="svg")
        assert all(f">{name}" in file.getvalue() for name in names)


def test_short_names_stay_distinct():
    names = [*(f"{'a' * 40}{middle}{'z' * 40}" for middle in "123"), "长" * 50, 1, "1", "1 #1", "two\nlines", ""]
    short = short_names(names)
    assert len(set(short)) == len(names) and max(map(display_width, short)) <= 31
    assert short[-3:] == ["1 #1", "two lines", "''"]


def test_a_missing_font_gives_one_warning(monkeypatch):
    monkeypatch.setattr(fonts, "_CJK_FAMILIES", ())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ff.plot.confusion_matrix(["流失", "留存"], {"甲": ["流失"] * 2, "乙": ["留存"] * 2})._repr_png_()
    assert [(warning.category, warning.filename) for warning in caught] == [(ff.FivefoldWarning, __file__)]
    assert "Noto Sans CJK" in str(caught[0].message)


@pytest.mark.filterwarnings("error")
def test_a_font_that_has_the_characters_is_used(monkeypatch):
    """Matplotlib's own STIX stands in for a Chinese font, which may be absent."""
    monkeypatch.setattr(fonts, "_CJK_FAMILIES", ("Not Installed", "STIXGeneral"))
    figure = ff.plot.roc_curve(Y, P, name="Ⓐ", ax=Figure().add_subplot())
    assert figure.axes[0].get_legend().texts[0].get_fontfamily()[-1] == "STIXGeneral"
    figure.savefig(io.BytesIO(), format="png")


def test_a_wide_legend_is_not_cut_off():
    figure = ff.plot.precision_recall_curve(Y, P, name="W" * 60)
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert box.x0 >= 0 and box.x1 <= figure.bbox.x1 and box.y0 >= 0
