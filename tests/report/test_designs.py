"""The table of designs, in the terminal and on the page."""

import json
import re

import pytest

from noisyvote.analysis.verdicts.entries import SAMPLING, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.requirements import Judgement
from noisyvote.report.topics.designs import decisive_end
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.wording import Message
from support.commands import command
from support.scenarios import stumps


def test_each_design_is_one_row_with_the_cheapest_first(tmp_path):
    limits = [
        {"metric": "mismatch", "at_most": 0.005, "over": "rows"},
        {"metric": "error", "at_most": 0.5, "over": "rows"},
    ]
    scenario = stumps(format="fixed", combiners=["unweighted", "native"], requirements=limits)
    (tmp_path / "s.yaml").write_text(json.dumps(scenario | {"sweep": {"format.bits": [16, 8, 2]}}))
    ran = command("run", tmp_path / "s.yaml", "--out", tmp_path / "out")
    header, *rows = (re.split(" {2,}", line.strip()) for line in ran.out.splitlines() if line.startswith("  "))
    assert header[1] == "sent word length (bits)"
    assert header[3:] == ["mismatch rate ≤ 0.005 on these rows", "error rate ≤ 0.5 on these rows", "verdict"]
    assert [(*row[:3], row[-1]) for row in rows] == [
        ("2", "2", "18", "fails"),
        ("1", "8", "72", "passes"),
        ("0", "16", "144", "passes"),
    ]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert re.search(r'<tr class="chosen"><td><span>1</span></td><td><span>8<', page)


@pytest.mark.parametrize(
    ("limit", "estimate", "shown"),
    [
        ({"at_most": 1}, (2, 1.0004, 3), "≥ 1.0004"),
        ({"at_most": 1}, (0.5, 0.1, 0.81234), "≤ 0.812"),
        ({"at_most": 1}, (0.5, 0.1, 1.002), "0.1 to 1.002"),
        ({"at_least": 1}, (3, 2, 4), "≥ 2"),
        ({"at_least": 1}, (0.5, 0.1, 0.99996), "≤ 0.99996"),
    ],
)
def test_a_cell_never_seems_to_contradict_its_verdict(limit, estimate, shown):
    value, low, high = estimate
    budget = UncertaintyBudget(value, (Entry(SAMPLING, Message.of("basis.not_needed"), high - value, value - low),))
    assert decisive_end(Judgement(Requirement(metric="mse", **limit), "", budget)) == shown
