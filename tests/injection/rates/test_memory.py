"""Failure rates over a mission and under pile-up, against direct simulation of the strikes."""

import math

import numpy as np
import pytest

from noisyvote.analysis.cautions import cautions
from noisyvote.analysis.intervals import clopper_pearson
from noisyvote.injection.rates.timing import Service, Stay
from noisyvote_hw.faults.upset import Upset
from support.injections import FIT_S, finding_of, injected, judged_fit
from support.scenarios import figure, stumps, trees
from support.trials import prepare_trial


def own_rates(injection):
    return injection.protections[injection.protection].rates


def upset(rate, **keys):
    return {"kind": "upset", "rate_per_bit_s": rate, **keys}


def failed_missions(scenario, rate, missions):
    """The share of missions of 1 s, never scrubbed, in which the strikes ever silently change a trimmed mean."""
    hardware, rng, failed = prepare_trial(scenario).hardware, np.random.default_rng(0), 0
    sizes, cut = np.array([image.size_bits for image in hardware.images]), hardware.size // 5

    def combined(outputs):
        return np.sort(outputs, axis=0)[cut : hardware.size - cut].mean(axis=0)

    for _ in range(missions):
        stored, outputs = [image.words.copy() for image in hardware.images], hardware.outputs.copy()
        for node in rng.choice(hardware.size, rng.poisson(rate * sizes.sum()), p=sizes / sizes.sum()):
            image = hardware.images[node]
            stored[node][rng.integers(len(image.words))] ^= np.uint64(1 << int(rng.choice(image.stored_bits)))
            outputs[node] = image.outputs(hardware.inputs, stored[node])
            moved = np.abs(combined(outputs) - combined(hardware.outputs)) > scenario["run"]["tolerance"]
            if (moved & ~np.isnan(outputs).any(axis=0)).any():
                failed += 1
                break
    return clopper_pearson(failed / missions, missions)


def hazard(chances):
    return -np.log1p(-np.array(chances)) * FIT_S


def piling(nodes, protection, rate, tolerance, mission_s=1):
    scenario = trees(nodes, memory={"bits": 8, "protection": protection}, faults=[upset(rate)])
    scenario["run"] |= {"tolerance": tolerance, "mission_s": mission_s}
    return scenario | {"combiners": ["trimmed_mean"], "timing": {"rate_hz": 1e7}}


def test_upsets_that_pile_up_across_nodes_are_bounded():
    """A trimmed mean of nine cuts one outlier, so single flips show little of the harm."""
    scenario = piling(9, "none", 0.02, 25)
    ((plan, injection),) = injected(scenario)
    (limits, _), (_, low, high) = own_rates(injection).limits, hazard(failed_missions(scenario, 0.02, 40))
    assert limits.without_pile_up[1] < low < high < limits.on_rows[2]
    judgement = judged_fit(plan, injection, at_most=low, over="rows")
    estimate, reason = judgement.estimate, judgement.reason
    assert estimate.low < low < estimate.high
    assert "pile up" in str(reason)
    assert "a scrub every" in str(reason)


def test_with_no_scrub_and_no_mission_every_upset_counts_and_a_short_mission_bounds_them():
    (plan, endless), (_, brief) = injected(piling(9, "none", 1e-9, 25, None), piling(9, "none", 1e-9, 25))
    bits = endless.protections["none"].bits
    assert own_rates(endless).limits[0].on_rows[2] == pytest.approx(FIT_S * 1e-9 * bits)
    assert any("pile up without end" in str(caution) for caution in cautions(finding_of(plan, endless)))
    assert "run.mission_s" in str(judged_fit(plan, endless, at_most=1e30).reason)
    value, _, high = own_rates(brief).limits[0].on_rows
    assert value < high < 1.01 * value


@pytest.mark.parametrize(("protection", "rate"), [("none", 3e-4), ("parity", 4e-3), ("secded", 0.014), ("tmr", 0.01)])
def test_the_interval_holds_the_failures_of_unscrubbed_missions(protection, rate):
    scenario = piling(2, protection, rate, 1.1)
    ((_, injection),) = injected(scenario)
    value, _, high = own_rates(injection).limits[0].on_rows
    _, fewest, most = hazard(failed_missions(scenario, rate, 1000 if protection == "none" else 300))
    assert 0 < fewest < high < 12 * most
    assert fewest < value < most or protection in ("parity", "secded")  # whose flags hide some later failures


@pytest.mark.parametrize("scrub_s", [0.3, 4, 50, math.inf])
@pytest.mark.parametrize(("onset_s", "end_s"), [(0, None), (7, None), (2, 5), (3, 30)])
def test_stays_and_meetings_agree_with_drawn_times(scrub_s, onset_s, end_s):
    rng, service, draws = np.random.default_rng(0), Service(2, scrub_s, mission_s=10), 200_000
    fault, always = Upset(fit_per_mbit=1, onset_s=onset_s, end_s=end_s), Upset(fit_per_mbit=1)
    struck, other = rng.uniform(onset_s, min(end_s or 10, 10), draws), rng.uniform(0, 10, draws)
    period_s = min(scrub_s, 1e9)
    phase = rng.uniform(0, period_s, draws)
    stays, stay, shares = np.minimum((phase - struck) % period_s, 10 - struck), Stay(service, fault), [0.01, 0.3, 1]
    spared = (1 - np.array(shares)[:, None]) ** np.floor(2 * stays + rng.random(draws))
    assert stay.mean_s == pytest.approx(stays.mean(), rel=0.01)
    assert stay.spoils(np.array(shares)) == pytest.approx(1 - spared.mean(axis=1), rel=0.02)
    meet = np.mean((struck - phase) // period_s == (other - phase) // period_s)
    assert service.meeting_s(fault, always) == pytest.approx(meet * 10 * fault.active_share(10), rel=0.04)


def test_fit_is_a_mean_over_the_mission():
    def during(mission_s, **window):
        scenario = stumps(3, memory={"scrub_every_s": 1}, faults=[upset(1e-15, **window)])
        scenario["run"]["mission_s"] = mission_s
        return scenario

    windows = [{}, {"onset_s": 7.5e6}, {"onset_s": 1e6, "end_s": 2e6}, {"onset_s": 2e7}]
    found = injected(during(None, onset_s=7.5e6), *(during(1e7, **window) for window in windows))
    always, *fits = (own_rates(injection).fit_silent[0] for _, injection in found)
    for fit, share in zip(fits, (1, 0.25, 0.1, 0), strict=True):
        assert fit == pytest.approx([share * figure for figure in always], rel=1e-5)


def test_the_silent_share_of_an_unscrubbed_mission_agrees_with_a_run():
    scenario = stumps(5, 569, 500, memory={}, faults=[upset(4e-10, onset_s=2e6, end_s=6e6)])
    scenario["run"]["mission_s"] = 1e7
    ((_, injection),) = injected(scenario)
    measured, (value, low, high) = figure(scenario, "silent"), own_rates(injection).silent_share[0]
    assert low < value < high
    assert measured.low < value < measured.high
    assert measured.value == pytest.approx(value, rel=0.3)


def test_a_fault_on_some_nodes_counts_for_those_alone():
    def fit(*faults):
        ((_, injection),) = injected(stumps(3, memory={"scrub_every_s": 1}, faults=list(faults)))
        return own_rates(injection).fit_silent[0][0]

    first, others = upset(1e-15, nodes=[0], label="first"), upset(1e-15, nodes=[1, 2], adjacent=[1, 0])
    assert 0 < fit(first) < fit(upset(1e-15))
    assert fit(first) + fit(others) == pytest.approx(fit(first, others)) == pytest.approx(fit(upset(1e-15)))


def test_bits_too_small_for_the_tolerance_stay_out_of_the_upper_limit():
    def high(tolerance):
        scenario = trees(4, memory={"scrub_every_s": 1e6}, faults=[upset(1e-20)])
        scenario["run"]["tolerance"] = tolerance
        return own_rates(injected(scenario)[0][1]).fit_silent[0][2]

    assert high(1e4) < 1e-6 * high(10) < 0.7e-6 * high(0)


def test_the_silent_share_under_tmr_agrees_with_a_run():
    """Two upsets are both present for a third of the scrub period, and not for half."""
    scenario = stumps(5, 400_000, 20, memory={"protection": "tmr", "scrub_every_s": 1}, faults=[upset(0.01)])
    ((_, injection),) = injected(scenario)
    measured, (value, low, high) = figure(scenario, "silent"), own_rates(injection).silent_share[0]
    assert low < measured.value < high
    assert measured.value == pytest.approx(value, rel=0.25)
