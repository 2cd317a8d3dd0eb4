"""Paired figures of a single trial, as a design is signed off before it is exported."""

import noisyvote
from support.scenarios import trees


def test_a_fault_that_never_fired_adds_its_chance_times_its_harm_and_not_the_spread_of_the_rows():
    """A few thousand bits at 500 FIT/Mbit, scrubbed every second, hold an upset for under 1e-12 of the time."""
    upset = {"kind": "upset", "fit_per_mbit": 500}
    done = noisyvote.run(trees(inferences=500, memory={"scrub_every_s": 1}, faults=[upset]), workers=1)
    term = done.budget.set_index("source").loc["faults.upset"]
    assert term.low == term.value == 0 < term.high < 1e-3


def test_fixed_point_adds_no_more_errors_than_the_decisions_that_it_changes():
    scenario = trees(combiners=[{"kind": "unweighted", "fixed_point": True}], data={"name": "breast_cancer"})
    cost = noisyvote.run(scenario, workers=1)._stored.findings[0].fixed_point["unweighted"]
    assert cost.added == (0, -cost.gap.high, cost.gap.high)
