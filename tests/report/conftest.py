import pytest
from matplotlib.text import Text


@pytest.fixture
def check_printed():
    def check(figure, width):
        """All that is drawn lies on a figure of this width, and its text is of 7 to 8 points."""
        box = figure.get_tightbbox()
        assert figure.get_figwidth() == width
        assert box.x0 >= 0 and box.y0 >= 0 and box.x1 <= width and box.y1 <= figure.get_figheight()
        sizes = {x.get_fontsize() for x in figure.findobj(Text) if x.get_text()}
        assert min(sizes) >= 7 and max(sizes) <= 8

    return check
