"""Which interval a requirement on FIT is judged on, and what is said of it."""

import shutil
from pathlib import Path

import pytest

from noisyvote.analysis.failure_rates.memory import judged_fit, memory_cautions
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.store.folder import ResultsFolder
from support.injections import injected
from support.scenarios import stumps, trees

HOURLY = {"memory": {"bits": 8, "scrub_every_s": 3600}, "faults": [{"kind": "upset", "fit_per_mbit": 1e4}]}


def judged(found, limit=1, **keys):
    estimate, reason = judged_fit(*found, Requirement(metric="fit_silent", at_most=limit, **keys), 0)
    return estimate, str(reason)


def said(found):
    return " ".join(map(str, memory_cautions(*found)))


def test_these_rows_alone_are_judged_exactly_and_new_rows_on_every_unmasked_bit():
    (found,) = injected(stumps(9, data={"name": "breast_cancer"}, **HOURLY))
    value, low, high = judged(found, over="rows")[0]
    assert low == value == pytest.approx(high, rel=1e-5)
    estimate, reason = judged(found, 1.1 * value)
    assert estimate.high > 1.3 * value
    assert all(words in reason for words in ("every bit that is not shown", "a scrub every", "parity", "over: rows"))
    assert "every bit that is not shown" in said(found)
    assert "first trial's model" in said(found)


def test_noise_that_was_drawn_a_few_times_is_a_sample_even_on_these_rows():
    def on_rows(seed):
        noisy = stumps(9, channels=[{"kind": "awgn", "snr_db": 5}], seed=seed, **HOURLY)
        return judged(injected(noisy)[0], over="rows")[0]

    found = [on_rows(seed) for seed in range(4)]
    assert len({estimate.value for estimate in found}) > 1
    assert min(estimate.high for estimate in found) > 1.1 * max(estimate.value for estimate in found)


def test_a_models_own_training_rows_buy_no_pass():
    (found,) = injected(stumps(9, **HOURLY | {"memory": {"bits": 8, "scrub_every_s": 0.01}}))
    estimate, reason = judged(found)
    assert estimate.high > 5 * judged(found, over="rows")[0].high
    assert "held-out rows" in reason
    assert "training rows" in said(found)


def test_other_faults_are_said_to_be_off():
    crashing = HOURLY | {"faults": [*HOURLY["faults"], {"kind": "crash", "mean_up_s": 1e6, "mean_down_s": 1}]}
    assert ["other faults off" in said(injected(trees(2, **keys))[0]) for keys in (HOURLY, crashing)] == [False, True]


def test_fit_from_release_1_keeps_its_value_and_passes_only_on_every_upset(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "store" / "format_1", tmp_path / "run")
    (finding,) = StoredRun.read(ResultsFolder(folder)).findings
    found, own = (finding.plan, finding.injection), finding.injection.protections["none"]
    (value, _, high), (estimate, reason) = own.rates.fit_silent[0], judged(found)
    assert estimate.value == value
    assert estimate.high == pytest.approx(0.01 * 3.6e12 * own.bits)
    assert estimate.high > high
    assert "run it again" in reason
    assert "earlier release" in said(found)


def test_links_that_the_injection_saw_in_one_state_are_named():
    burst = {"kind": "burst", "enter": 1e-6, "leave": 1e-5}
    (found,) = injected(trees(3, channels=[burst], **HOURLY | {"memory": {"bits": 8, "scrub_every_s": 0.01}}))
    estimate, reason = judged(found, 1.5 * judged(found)[0].value)
    assert estimate.high > 3 * estimate.value
    assert "outlasts the injection" in reason
    assert "changes with time" not in said(found)
    late = {"kind": "awgn", "variance": 1, "onset_s": 1e6}
    assert "changes with time" in said(injected(trees(3, channels=[late], **HOURLY))[0])
