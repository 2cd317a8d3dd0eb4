"""The manual's examples run and print what it quotes, and every pointer to one of its pages leads somewhere."""

import re

import numpy as np
import pandas as pd
import pytest

import noisyvote
from noisyvote_hw.faults.upset import Upset
from support.browser import printed_pages
from support.commands import command
from support.examples import ROOT, misquoted, run_examples
from support.scenarios import perfect
from support.tools import NETLIST_PROGRAMS, require
from support.trials import prepare_trial, received

REFERENCE = sorted((ROOT / "docs/reference").glob("*.md"))
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
WRITTEN = [page for page in PAGES if page not in REFERENCE]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def stated_status(line):
    """A command that does not succeed says so in a comment."""
    stated = re.search(r"# exits with (\d+)", line)
    return {int(stated[1]) if stated else 0}


# For each page, its main report and the words with which that report's first page features the recommended design.
FEATURED = {
    "tutorial": ("pumps", "(protection = SECDED)"),
    "fpga": ("memory", "(stored word length = 8 bits, protection = SECDED, scrub period = 3600 s)"),
    "microcontroller": ("reader", "(protection = SECDED)"),
    "radio": ("sensors", "(gains = surviving, power budget = 0.01)"),
    "board": ("rig", "MSE of median"),
}


@each(WRITTEN)
def test_the_examples_run_and_print_what_is_quoted(page, tmp_path):
    if page.stem == "fpga":
        require(*NETLIST_PROGRAMS)
    run_examples(page, tmp_path, stated_status)

    if page.stem in FEATURED:
        name, featured = FEATURED[page.stem]
        report = (tmp_path / "results" / name / "report.html").read_text(encoding="utf-8")
        assert featured in report[report.index("Key figures") : report.index("The system")]
    if page.stem == "fpga":
        assert printed_pages(tmp_path / "results/memory") <= 6
    if page.stem == "README":
        assert noisyvote.run(tmp_path / "example.yaml", workers=1).passed


def test_the_quickstart_passes_a_requirement(tmp_path):
    assert command("run", "quickstart", "--out", tmp_path, "--workers", 1).status == 0
    assert set(pd.read_csv(tmp_path / "requirements.csv").verdict) == {"passes"}


def test_a_wrong_quotation_is_found():
    printed = "design 2 fails:  0.355 FIT"
    wrong = ["design 3 fails: 0.355 FIT", "design 2 passes: 0.355 FIT", "design 2 fails: 0.455 FIT"]
    assert misquoted("\n".join(["design 2 fails: 0.354 FIT", *wrong]), printed) == wrong


@each(PAGES)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}, anchor


def test_the_pages_that_the_source_names_exist():
    folders = ("simulator", "hw_models", "scenarios", "scripts", "tests", ".ci")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file()]
    sources = [file for file in files if not {"__pycache__", "compatibility"} & set(file.relative_to(ROOT).parts)]
    named = {(file, page) for file in sources for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())}
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page.decode()).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    unlisted = [page.name for page in PAGES if f"({page.relative_to(ROOT).as_posix()})" not in readme]
    assert unlisted == ["README.md"]


def test_the_manual_stays_short():
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in WRITTEN) <= 12_000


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
