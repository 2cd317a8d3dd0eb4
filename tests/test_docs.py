"""The manual's examples run, and its links lead somewhere."""

import re

import numpy as np
import pytest

from noisyvote_hw.faults.upset import Upset
from support.browser import printed_pages
from support.examples import ROOT, run_examples
from support.scenarios import perfect
from support.trials import prepare_trial, received

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_the_examples_run(page, tmp_path):
    """The FPGA guide sweeps designs of which some fail their requirements, and its report is to stay short."""
    run_examples(page, tmp_path, lambda line: {1} if line == "noisyvote run design.yaml" else {0})
    if page.stem == "fpga":
        assert printed_pages(tmp_path / "results/design") <= 6


@each_page
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}, anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_each_documented_formula_at_one_point(tmp_path):
    """Those of `drift`, `burst`, `crash`, `upset` and the default budget of `gains`."""

    def scenario(**keys):
        return prepare_trial(perfect(tmp_path, 2, inferences=8, **keys)).scenario

    drift = {"kind": "drift", "gain_per_s": 0.01, "offset_per_s": 0.5, "onset_s": 1}
    assert received(perfect(tmp_path, 1, inferences=4000, faults=[drift]))[0, 3000] == pytest.approx(1.02 + 1)
    assert scenario(channels=[{"kind": "burst", "enter": 0.1, "leave": 0.4}]).channels[0].steady_loss == pytest.approx(
        0.2
    )
    assert scenario(faults=[{"kind": "crash", "mean_up_s": 3, "mean_down_s": 1}]).faults[0].unavailability == 0.25
    assert Upset(fit_per_mbit=3600).field_rate_per_bit_s == pytest.approx(1e-15, rel=1e-12, abs=0)
    noisy = perfect(tmp_path, 2, inferences=8, gains="optimal", channels=[{"kind": "awgn", "variance": [1, 9]}])
    assert np.square(prepare_trial(noisy).hardware.gains) == pytest.approx([0.5, 1.5])
