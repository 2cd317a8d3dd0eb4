"""The first page says only what holds for its own kind of system."""

from xml.etree import ElementTree

import numpy as np
import pytest

import noisyvote
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.assumptions import assumptions_of_use
from noisyvote.wording import Message
from support.scenarios import recorded

RNG = np.random.default_rng(1)
LEVELS = RNG.normal(size=50)
READINGS = LEVELS[:, None] + RNG.normal(0, 0.3, (50, 3))
DEATH = [{"kind": "crash", "nodes": [0]}]


def first_page(folder, tolerance=0, **keys):
    given = recorded(
        folder, READINGS, LEVELS, "regression", 200, requirements=[{"metric": "mse", "at_most": 1}], **keys
    )
    given["run"]["tolerance"] = tolerance
    noisyvote.run(given, out=folder / "out", workers=1)
    return (folder / "out/report.html").read_text(encoding="utf-8").partition("</section>")[0]


@pytest.mark.parametrize("tolerance", [0, 0.1])
def test_a_regressions_silent_errors_are_a_key_figure_only_beyond_a_tolerance(tmp_path, tolerance):
    page = first_page(tmp_path, tolerance, faults=DEATH, combiners=["lmmse"])
    assert ("Silent error rate" in page) == (tolerance > 0)
    assert "solves for new weights" in page


@pytest.mark.parametrize(
    ("channel", "noises", "sums"), [({"kind": "awgn"}, 3, 0), ({"kind": "over_the_air", "power": 1}, 1, 1)]
)
def test_the_drawing_has_a_noise_for_each_link_or_one_after_the_sum(tmp_path, channel, noises, sums):
    page = first_page(tmp_path, channels=[channel | {"variance": 0.1}])
    drawing = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>")] + "</svg>")
    assert len(drawing.findall("rect[@stroke='#e69f00']")) == noises
    assert len(drawing.findall("circle")) == page.count("send in step") == sums
    assert "solves for new weights" not in page


@pytest.mark.parametrize(("kind", "mentions"), [("bagging", 2), ("network", 0)])
def test_only_a_model_that_has_verilog_assumes_anything_of_it(kind, mentions):
    given = {"data": {"name": "breast_cancer"}, "ensemble": kind, "combiners": ["native"]}
    (point,) = load(given | {"memory": {"scrub_every_s": 1}, "faults": [{"kind": "upset", "fit_per_mbit": 1}]}).points
    said = " ".join(map(str, assumptions_of_use(point.scenario)))
    assert said.count("Verilog") == mentions
    assert all(words in said for words in ("noisyvote_scrub()", "any status but 0 in C"))


def test_an_assumption_that_was_stored_without_its_language_names_both():
    assert "Verilog" in str(Message(code="use.flags"))
