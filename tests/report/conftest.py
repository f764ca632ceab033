from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


@pytest.fixture
def tidy(monkeypatch):
    """Draws a figure, requires that no text overlaps another or leaves the figure, and returns the texts."""

    def check(figure):
        drawn, draw = {}, Text.draw

        def record(text, renderer):
            if text.get_visible() and text.get_text():
                drawn[id(text)] = text.get_text(), text.get_window_extent(renderer).padded(-0.5)
            draw(text, renderer)

        with monkeypatch.context() as patch:
            patch.setattr(Text, "draw", record)
            FigureCanvasAgg(figure).draw()
        assert not [(a, b) for (a, one), (b, other) in combinations(drawn.values(), 2) if one.overlaps(other)]
        assert not [text for text, box in drawn.values() if figure.bbox.count_contains(box.corners()) < 4]
        return [text for text, _ in drawn.values()]

    return check
