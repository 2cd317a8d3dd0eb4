import re
import zlib
from io import BytesIO
from types import SimpleNamespace

import pytest
from fontTools import subset
from fontTools.ttLib import TTFont

from noisyvote.analysis.intervals import Estimate
from noisyvote.report.page import _drawing, _figure_files
from noisyvote.report.plots import budget, canvas
from noisyvote.report.plots.labels import part_labels
from support.plots import crowded


@pytest.mark.parametrize("word", ["protection {}", "0.000{}"])
def test_crowded_labels_are_parted(word):
    figure, (axes, _, _) = canvas.panels(["a", "b", "c"], 2)
    axes.set_xticks(range(40), map(word.format, range(40)))
    axes.set_yticks(range(40), range(40))
    for note in ("first", "second"):
        axes.annotate(note, (20, 20))
    assert crowded(figure)
    part_labels(figure)
    assert crowded(figure) == []
    assert all(label.get_text() == word.format(label.get_position()[0]) for label in axes.get_xticklabels())


def test_a_source_keeps_its_colour_in_the_budget_of_a_sweep():
    def terms(**values):
        return {name: Estimate(value, value, value) for name, value in values.items()}

    def colour(figure, width):
        (found,) = {bar.get_facecolor() for bar in figure.axes[0].patches if bar.get_width() == width}
        return found

    sound, faulty = terms(model=1, links=2, total=3), terms(model=1, crash=4, links=2, total=7)
    alone, swept = budget.bars({"bem": faulty}, "mse"), budget.bars({"a": sound, "b": faulty}, "mse", faulty)
    assert colour(alone, 2) == colour(swept, 2) != colour(swept, 4) == colour(alone, 4)


def test_a_pdf_embeds_the_glyphs_of_its_text_and_no_rules_for_typesetting():
    usual = subset.Options
    with _drawing():
        figure, _ = canvas.panels(["Ωж"])
        part_labels(figure)
        files = dict(_figure_files(SimpleNamespace(name="one", figure=figure)))
    streams = re.findall(rb"/Length1 .*?stream\n(.*?)endstream", files["one.pdf"], re.DOTALL)
    fonts = [TTFont(BytesIO(zlib.decompress(stream))) for stream in streams]
    drawn = {name for font in fonts for name in font.getGlyphOrder() if font["glyf"][name].numberOfContours}
    assert drawn >= {"Omega", "uni0436", "zero"}
    assert not any(table in font for font in fonts for table in ("GPOS", "GSUB", "MATH"))
    assert subset.Options is usual
