"""Which interval a requirement on FIT is judged on, and what is said of it."""

import math
import shutil
from pathlib import Path

import pytest

from noisyvote.analysis.cautions import cautions
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.store.folder import ResultsFolder
from support.injections import finding_of, injected, judged_fit
from support.scenarios import stumps, trees

HOURLY = {"memory": {"bits": 8, "scrub_every_s": 3600}, "faults": [{"kind": "upset", "fit_per_mbit": 1e4}]}


def judged(found, limit=1, **keys):
    judgement = judged_fit(*found, at_most=limit, **keys)
    return judgement.estimate, str(judgement.reason)


def said(found):
    return " ".join(map(str, cautions(finding_of(*found))))


def test_these_rows_alone_are_judged_exactly_and_new_rows_on_every_unmasked_bit():
    (found,) = injected(stumps(9, data={"name": "breast_cancer"}, **HOURLY))
    value, low, high = judged(found, over="rows")[0]
    assert low == value == pytest.approx(high, rel=1e-5)
    estimate, reason = judged(found, 1.1 * value)
    assert estimate.high > 1.3 * value
    assert all(words in reason for words in ("every bit that is not shown", "a scrub every", "parity", "over: rows"))


def test_noise_that_was_drawn_a_few_times_is_a_sample_even_on_these_rows():
    def on_rows(seed):
        noisy = stumps(9, channels=[{"kind": "awgn", "snr_db": 5}], seed=seed, **HOURLY)
        return judged(injected(noisy)[0], over="rows")[0]

    found = [on_rows(seed) for seed in range(4)]
    assert len({estimate.value for estimate in found}) > 1
    assert min(estimate.high for estimate in found) > 1.1 * max(estimate.value for estimate in found)


def test_a_models_own_training_rows_buy_no_pass():
    (found,) = injected(stumps(9, **HOURLY | {"memory": {"bits": 8, "scrub_every_s": 0.01}}))
    estimate, reason = judged(found, 2 * judged(found)[0].value)
    assert estimate.high > 5 * judged(found, over="rows")[0].high
    assert "held-out rows" in reason
    assert "training rows" in said(found)


def test_fit_from_release_1_keeps_its_value_and_passes_only_on_all_that_it_covers(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "store" / "format_1", tmp_path / "run")
    (finding,) = StoredRun.read(ResultsFolder(folder)).findings
    found, own = (finding.plan, finding.injection), finding.injection.protections["none"]
    value, _, high = own.rates.fit_silent[0]
    budget = judged_fit(*found, at_most=1e30).budget
    entries = {entry.source: entry for entry in budget.entries}
    assert budget.value == value
    assert value + entries["faults.upset"].above == pytest.approx(0.01 * 3.6e12 * own.bits)
    assert value + entries["faults.upset"].above > high
    assert "run it again" in str(entries["faults.upset"].basis)
    assert entries["faults.crash"].above == entries["trainings"].above == math.inf


def test_links_that_the_injection_saw_in_one_state_are_named():
    burst = {"kind": "burst", "enter": 1e-6, "leave": 1e-5}
    (found,) = injected(trees(3, channels=[burst], **HOURLY | {"memory": {"bits": 8, "scrub_every_s": 0.01}}))
    estimate, reason = judged(found, 1.5 * judged(found)[0].value)
    assert estimate.high > 3 * estimate.value
    assert "outlasts the injection" in reason
