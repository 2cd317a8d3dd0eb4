"""Paired figures of a single trial, as a design is signed off before it is exported."""

import numpy as np
import pytest

import noisyvote
from noisyvote.analysis.estimates.paired import budget
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.intervals import of_replicates
from noisyvote.scenario.loading.study import load
from noisyvote.store.records.plan import PointPlan
from support.scenarios import recorded, trees
from support.trials import run_one_trial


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


def test_the_terms_of_one_trial_with_its_own_rows_are_paired():
    """Noise of variance 4 on each of four averaged words adds 1 to an MSE of about 3,000."""
    keys = {"format": {"kind": "fixed", "bits": 10}, "channels": [{"kind": "awgn", "variance": 4}]}
    keys["faults"] = [{"kind": "crash", "nodes": [0], "mean_up_s": 1e9, "mean_down_s": 1e3}]
    terms = noisyvote.run(trees(inferences=20_000, **keys), workers=1).budget.set_index("source")
    assert terms.high["model"] - terms.low["model"] > 1000
    assert -2 < terms.low["links"] < 1 < terms.high["links"] < 4
    assert -15 < terms.low["quantisation"] < terms.high["quantisation"] < 15


def test_the_paired_terms_of_one_pass_have_the_width_that_theory_gives(tmp_path):
    """Noise of variance 1 on each of four averaged words adds 0.25.

    With errors of deviation 10, what one inference adds has a deviation of 2 × 10 × 0.5.
    """
    rng = np.random.default_rng(0)
    words = np.tile(rng.normal(0, 10, (4000, 1)), 4)
    keys = {"combiners": ["bem"], "channels": [{"kind": "awgn", "variance": 1}]}
    scenario = recorded(tmp_path, words, rng.normal(size=4000), "regression", 4000, **keys)
    plan = PointPlan.of(load(scenario).points[0], "")
    terms = [budget(TrialSamples(plan, [run_one_trial(scenario | {"seed": seed})]), 0)["links"] for seed in range(20)]
    error = 10 / 4000**0.5
    assert np.mean([term.value for term in terms]) == pytest.approx(0.25, abs=3 * error / 20**0.5)
    needed = 2 * 1.96 * error
    assert np.mean([term.high - term.low for term in terms]) == pytest.approx(needed, rel=0.15)


def test_a_state_that_lasts_widens_the_paired_term():
    """The node is down for half the time, in about 200 outages. Each hits all rows alike."""
    scenario = trees(inferences=50_000, faults=[{"kind": "crash", "nodes": [0], "mean_up_s": 0.1, "mean_down_s": 0.1}])
    trials = TrialSamples(PointPlan.of(load(scenario).points[0], ""), [run_one_trial(scenario)])
    term, total = (budget(trials, 0)[name] for name in ("faults.crash", "total"))
    struck, sound = (trials.paired_run(0, name).sums[0].row_groups for name in ("total", "sound"))
    over_rows = of_replicates(term.value, np.subtract(struck, sound))
    assert over_rows.high < term.high < term.value + (total.high - total.value) / 3
