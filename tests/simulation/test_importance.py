"""Importance sampling against closed forms, and against plain sampling where both can see."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import binom, ncx2, norm

import noisyvote
from noisyvote_hw.importance import noise as noise_proposal
from noisyvote_hw.importance.fades import FadeProposal
from support.scenarios import perfect, recorded, stumps, trees
from support.verdicts import analyse


def rare(scenario, inferences=100_000, trials=1, **run):
    return scenario | {"run": {"trials": trials, "inferences": inferences, "sampling": "importance", **run}}


def awgn(deviation, **keys):
    return {"kind": "awgn", "variance": deviation**2, **keys}


def erasure(rate):
    return {"kind": "erasure", "rate": rate}


class Midrange(noisyvote.Combiner):
    def combine(self, words, evidence):
        return (np.nanmin(words, axis=0) + np.nanmax(words, axis=0)) / 2


def midrange_error(nodes, deviation):
    """With the least word at x < 0, all the others must lie between x and -x."""

    def density(x):
        return (
            nodes * norm.pdf(x, 1, deviation) * (norm.cdf(-x, 1, deviation) - norm.cdf(x, 1, deviation)) ** (nodes - 1)
        )

    return quad(density, -4, 0, epsabs=0, limit=200, points=[-1, -0.5])[0]


def even_median_error(deviation):
    """Of four words, the second and the third add up to less than 0."""
    word = norm(1, deviation)

    def density(x):  # of the second at x < 0, with the third below -x
        above, beyond = word.sf(x), word.sf(-x)
        return 12 * word.cdf(x) * word.pdf(x) * (word.cdf(-x) - word.cdf(x)) * (above + beyond)

    return quad(density, -3, 0, epsabs=0, limit=200, points=[-0.3])[0]


def with_erasures(nodes, rate, deviation):
    """The plain sum of k words errs with Q(√k / σ), and with none there is no answer."""
    arrived = np.arange(nodes + 1)
    return binom.pmf(arrived, nodes, 1 - rate) @ np.where(arrived, norm.sf(np.sqrt(arrived) / deviation), 1)


def faded(snr, k_factor=0):
    def density(log_power):
        scaled = 2 * (k_factor + 1) * math.exp(log_power)
        return scaled * ncx2.pdf(scaled, 2, 2 * k_factor + 1e-12) * norm.sf((snr * math.exp(log_power)) ** 0.5)

    return quad(density, -45, 3, epsabs=0, limit=400, points=[-math.log(snr)])[0]


def signs(folder, nodes, bits, rate, **keys):
    labels = np.array([1.0, -1.0] * 4)
    scenario = recorded(folder, np.tile(0.75 * labels[:, None], nodes), labels, "classification", **keys)
    return scenario | {
        "format": {"kind": "fixed", "bits": bits, "fraction_bits": bits - 2},
        "faults": [{"kind": "bit_flip", "rate": rate}],
    }


def few_that_matter(folder):
    """Three of 24 nodes carry the answer, and the others outvote nothing but their loss."""
    labels = np.array([1.0, -1.0] * 4)
    outputs = labels[:, None] * np.where(np.arange(24) % 8 == 3, 1, -0.01)
    return recorded(folder, outputs, labels, "classification", channels=[erasure(1e-4)])


BURST = {"kind": "burst", "enter": 1e-9, "leave": 1e-5, "bad_loss": 0.5}
CRASH = {"kind": "crash", "mean_up_s": 1e4, "mean_down_s": 1}
EQUICORRELATED = (0.04 * (0.7 * np.eye(5) + 0.3)).tolist()
CASES = {
    "a sum": (lambda f: perfect(f, 9, channels=[awgn(3 / 7)]), "mismatch", norm.sf(7)),
    "far out": (lambda f: perfect(f, 2, channels=[awgn(2**0.5 / 20)]), "mismatch", norm.sf(20)),
    "two noises": (lambda f: perfect(f, 1, channels=[awgn(0.09), awgn(0.12, label="b")]), "error", norm.sf(1 / 0.15)),
    "correlated noise": (
        lambda f: perfect(f, 5, channels=[{"kind": "awgn", "covariance": EQUICORRELATED}]),
        "mismatch",
        norm.sf(5 / np.sum(EQUICORRELATED) ** 0.5),
    ),
    "a median": (
        lambda f: perfect(f, 9, channels=[awgn(1 / 2.97)], combiners=["median"]),
        "mismatch",
        binom.sf(4, 9, norm.sf(2.97)),
    ),
    "a plug-in": (
        lambda f: perfect(f, 4, channels=[awgn(0.2)], combiners=[Midrange(kind="midrange")]),
        "mismatch",
        midrange_error(4, 0.2),
    ),
    "an even median": (
        lambda f: perfect(f, 4, channels=[awgn(0.25)], combiners=["median"]),
        "mismatch",
        even_median_error(0.25),
    ),
    "sign flips": (lambda f: signs(f, 9, 16, 1e-3, combiners=["majority"]), "mismatch", binom.sf(4, 9, 1e-3)),
    "erasures": (lambda f: perfect(f, 30, channels=[erasure(0.4)]), "unanswered", 0.4**30),
    "a few nodes that matter": (few_that_matter, "error", 1e-12),
    "erasures and noise": (
        lambda f: perfect(f, 6, channels=[awgn(0.3), erasure(0.005)]),
        "false_negative_rate",
        with_erasures(6, 0.005, 0.3),
    ),
    "impulses and noise": (
        lambda f: perfect(f, 1, channels=[awgn(0.14), {"kind": "impulsive", "rate": 1e-7, "variance": 0.04}]),
        "mismatch",
        norm.sf(1 / 0.14) + 1e-7 * norm.sf(0.0596**-0.5),
    ),
    "Rayleigh fading": (lambda f: perfect(f, 1, channels=[awgn(1e-5), "fading"]), "mismatch", faded(1e10)),
    "Rician fading and a vote": (
        lambda f: perfect(
            f, 3, channels=[awgn(0.01), {"kind": "fading", "k_factor": 4, "block": 999}], combiners=["majority"]
        ),
        "mismatch",
        binom.sf(1, 3, faded(1e4, 4)),
    ),
    "outages": (
        lambda f: perfect(f, 3, channels=[{"kind": "fading", "outage_db": -40}]),
        "unanswered",
        (-math.expm1(-1e-4)) ** 3,
    ),
    "bursts and crashes": (
        lambda f: perfect(f, 3, faults=[CRASH], channels=[BURST]),
        "unanswered",
        (1 - (1 - 1 / 10_001) * (1 - 0.5 / 10_001)) ** 3,
    ),
    "a silent crash": (
        lambda f: perfect(f, 2, faults=[CRASH | {"together": True, "mean_up_s": 1e11}], channels=[erasure(0.5)]),
        "silent",
        0.75e-11,
    ),
    "wear from a late onset": (
        lambda f: perfect(f, 2, faults=[{"kind": "crash", "mean_up_s": 1e7, "onset_s": 10}]),
        "unanswered",
        (30 / 1e7) ** 2 / 3 * 0.75,
    ),
    "noise for a while": (
        lambda f: perfect(
            f, 1, channels=[awgn(1 / 7, onset_s=3.3333, end_s=13.3333)], faults=[CRASH | {"mean_up_s": 1e12}]
        ),
        "error",
        norm.sf(7) / 4 + 1e-12,
    ),
}
HARDER = ("an even median", "a plug-in", "Rician fading and a vote", "outages")


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_closed_form_over_seeds(case, tmp_path):
    make, metric, truth = CASES[case]
    scenario, seeds = rare(make(tmp_path), 160_000 if case in HARDER else 40_000), range(8)
    found = [analyse(scenario | {"seed": seed}) for seed in seeds]
    figures = [finding.figures[finding.plan.labels[0], metric] for finding in found]
    values, lows, highs = np.array([figure.estimate for figure in figures]).T / truth
    assert not any(figure.doubt for figure in figures)
    assert np.count_nonzero((lows > 1) | (highs < 1)) <= 2
    assert abs(values.mean() - 1) < 4 * (highs - lows).mean() / 3.92 / len(seeds) ** 0.5
    assert highs.max() < 1.5


MEMORY = {"bits": 6, "scrub_every_s": 0.01}
FIXED = {"name": "diabetes", "train_fraction": 1, "evaluate_on": "train"}
BOTH_CAN_SEE = {
    "flips, fades and noise": stumps(
        5,
        format={"kind": "fixed", "bits": 6},
        faults=[{"kind": "bit_flip", "rate": 0.002}, {"kind": "stuck_at", "nodes": [4], "value": 0.2}],
        channels=[{"kind": "awgn", "snr_db": 12}, {"kind": "fading", "equalise": False}, erasure(0.02)],
        combiners=["reweighted", "trimmed_mean", "oracle"],
    ),
    "upsets under parity, and crashes": stumps(
        3,
        memory=MEMORY | {"protection": "parity"},
        faults=[
            {"kind": "upset", "rate_per_bit_s": 2, "adjacent": [0.8, 0.2]},
            CRASH | {"mean_up_s": 0.1, "mean_down_s": 0.01},
        ],
        energy={"compute_j": 1, "link_j_per_bit": 1},
    ),
    "upsets under TMR": stumps(
        1, memory=MEMORY | {"protection": "tmr"}, faults=[{"kind": "upset", "rate_per_bit_s": 10}]
    ),
    "a regressor": trees(
        data=FIXED,
        ensemble={"kind": "gradient_boosting", "size": 4},
        format={"kind": "fixed", "bits": 8},
        faults=[{"kind": "bit_flip", "rate": 0.003}],
        channels=[awgn(3), {"kind": "impulsive", "rate": 0.01, "variance": 1e4}, erasure(0.1)],
        combiners=["native", "median"],
    ),
}


@pytest.mark.parametrize("case", BOTH_CAN_SEE)
def test_it_agrees_with_plain_sampling(case):
    scenario = BOTH_CAN_SEE[case]
    plain = analyse(scenario | {"run": {"trials": 12, "inferences": 6_000}}).figures
    weighted = analyse(rare(scenario)).figures
    compared = [
        key for key, figure in weighted.items() if figure.samples and not figure.doubt and plain[key].estimate.value
    ]
    assert {"silent", "masked"} <= {metric for _, metric in compared}
    for key in compared:
        (mine, *own), (theirs, *other) = weighted[key].estimate, plain[key].estimate
        assert abs(mine - theirs) <= math.hypot(np.ptp(own), np.ptp(other)), key
        assert key[1] != "silent" or math.hypot(np.ptp(own), np.ptp(other)) < 0.7 * theirs, key
    if ("", "energy_j") in plain:
        assert weighted["", "energy_j"].estimate.value == pytest.approx(plain["", "energy_j"].estimate.value, rel=0.03)


def test_upsets_at_a_field_rate_have_the_share_that_injection_gives():
    scenario = stumps(4, memory={"bits": 8, "scrub_every_s": 10}, faults=[{"kind": "upset", "fit_per_mbit": 500}])
    fit = noisyvote.inject(scenario, workers=1).fit.query("protection == 'none' and metric == 'silent'")
    value, low, high = analyse(rare(scenario, 150_000)).estimate("unweighted", "silent")
    assert value == pytest.approx(fit.value.item(), abs=high - low)
    assert high - low < 0.5 * value < 1e-11


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_an_easy_way_to_fail_does_not_vouch_for_a_run_too_short_to_meet_a_hard_one(seed):
    """Two outages give 1.3e-8, and are easy to find. With an upset and one outage, enumeration gives 2.79e-7."""
    readings = np.repeat([0.0, 1, 2, 3], [31, 22, 17, 30])
    scenario = {
        "seed": seed,
        "data": {"table": pd.DataFrame({"x": readings, "y": readings // 2}), "target": "y", "task": "classification"}
        | {"train_fraction": 1, "evaluate_on": "train"},
        "ensemble": {"kind": "gradient_boosting", "size": 3, "max_depth": 1, "learning_rate": 0.4},
        "memory": {"bits": 4, "scrub_every_s": 60},
        "faults": [{"kind": "upset", "nodes": [1], "adjacent": [0.9, 0.1], "rate_per_bit_s": 3.119e-6}],
        "channels": [{"kind": "fading", "k_factor": 0, "block": 1, "outage_db": -26.5}],
        "combiners": ["majority"],
    }
    short = analyse(rare(scenario, 1000, 3, paired_inferences=0)).estimate("majority", "mismatch")
    assert short.low <= 2.79e-7 <= short.high


def test_a_mission_is_weighted_too(tmp_path):
    scenario = rare(perfect(tmp_path, 3, faults=[{"kind": "crash", "mean_up_s": 1e11}]), 2000, 40, mission_s=1e7)
    _, low, high = analyse(scenario).estimate("native", "unanswered")
    assert 1e-13 < low < 1e-12 / 4 < high < 5e-13


def test_a_mission_allows_for_just_the_stretches_that_no_trial_met(tmp_path):
    """Each node is down for about half of the mission. Both are down in its middle thousandth, or never."""

    def unanswered(overlap_s):
        early = {"kind": "crash", "nodes": [0], "end_s": 5e6 + overlap_s}
        late = {"kind": "crash", "label": "late", "nodes": [1], "onset_s": 5e6}
        scenario = perfect(tmp_path, 2, faults=[early, late], channels=[erasure(1e-9)])
        return analyse(rare(scenario, 2000, 20, mission_s=1e7)).estimate("native", "unanswered")

    assert unanswered(1e4).high == pytest.approx(1e-3, rel=1e-4)
    assert unanswered(0).low < 1e-9 < unanswered(0).high < 1.2e-9


def test_links_that_fade_to_unlike_depths_are_drawn():
    """One link below -80 dB and another at about -50 dB turn a vote, and no single range of depths holds both."""
    draw = FadeProposal(np.zeros(2)).draw(np.random.default_rng(0), np.zeros((2, 400_000), bool), is_pilot=False)
    deep, shallow = draw.details[0].astype(float) ** 2
    share = np.mean(draw.weights * (deep < 1e-8) * (shallow > 1e-6) * (shallow < 1e-5))
    assert share == pytest.approx(1e-8 * 9e-6, rel=0.2, abs=0)


def test_a_regressor_s_silent_share_allows_for_the_tail_of_the_noise(tmp_path):
    """Without node 0 the mean moves by Gaussian noise, rarely past the tolerance. A rarer crash is all that is seen."""
    targets, supply = np.array([0.5, 1.5, 3, 0.25]), CRASH | {"label": "supply", "together": True, "mean_up_s": 1e15}
    faults = [CRASH | {"nodes": [0]}, supply]
    scenario = recorded(
        tmp_path, np.tile(targets[:, None], 3), targets, "regression", faults=faults, channels=[awgn(0.01)]
    )
    _, low, high = analyse(rare(scenario, tolerance=6 * 0.01 / 6**0.5)).estimate("native", "silent")
    assert low < 2 * norm.sf(6) / 10_001 + 1e-15 < high < 1e-6


def test_a_proposal_that_misses_a_way_to_fail_is_doubted(tmp_path, monkeypatch):
    """Shifted along the sum alone, the median of nine reads about 15 times too low."""
    make, _, truth = CASES["a median"]
    monkeypatch.setattr(noise_proposal, "_OTHERS", 0)
    scenario = rare(make(tmp_path), 400_000) | {
        "requirements": [{"metric": "mismatch", "at_most": truth / 2, "over": "rows"}]
    }
    (judgement,) = analyse(scenario).judgements
    assert judgement.verdict == "undecided"
    assert "doubtful" in str(judgement.reason)
    assert judgement.estimate.high > truth


def test_differences_from_a_doubtful_figure_are_as_wide_as_it_is(tmp_path, monkeypatch):
    make, _, truth = CASES["a median"]
    monkeypatch.setattr(noise_proposal, "_OTHERS", 0)
    results = noisyvote.run(rare(make(tmp_path), 40_000) | {"combiners": ["median", "unweighted"]})
    (difference,) = results.comparisons.query("metric == 'error'").itertuples()
    (links,) = results.budget.query("combiner == 'median' and source == 'links'").itertuples()
    assert difference.low < -truth < 0 < difference.high
    assert links.high > truth
    assert "not resolved" in repr(results)


def test_the_draws_depend_on_neither_the_window_nor_the_paired_runs(tmp_path):
    scenario = CASES["noise for a while"][0](tmp_path)
    first, second = (analyse(rare(scenario, 20_000, **keys)) for keys in ({}, {"window": 1024, "paired_inferences": 0}))
    assert first.estimate("native", "error") == second.estimate("native", "error")


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"combiners": ["guarded"]}, "combiners.guarded: importance sampling"),
        ({"faults": [{"kind": "drift", "walk_per_root_s": 1}]}, "faults.drift: importance sampling cannot weight"),
        ({"timing": {"link": {"kind": "exponential", "mean_s": 1}, "deadline_s": 9}}, "timing.deadline_s: importance"),
        ({"memory": {}, "devices": ["qemu"]}, "devices.qemu: importance"),
        ({"requirements": [{"metric": "abs_error_p99", "at_most": 1}]}, "abs_error_p99 is a percentile"),
    ],
)
def test_what_it_cannot_weight_is_refused_by_name(keys, named):
    with pytest.raises(noisyvote.InputError, match=named):
        noisyvote.run(rare(trees(**keys)))


def test_a_requirement_of_one_in_a_billion_is_decided_and_reported(tmp_path):
    requirements = [{"metric": "unanswered", "at_most": limit} for limit in (1e-9, 5e-13)]
    scenario = perfect(tmp_path, 3, channels=[erasure(1e-4)], requirements=requirements)
    assert "importance sampling" in noisyvote.run(scenario, workers=1).requirements.reason[0]
    results = noisyvote.run(rare(scenario), out=tmp_path / "out", workers=1)
    assert results.requirements.verdict.tolist() == ["passes", "fails"]
    assert results.results.set_index("metric").effective_samples["unanswered"] > 10_000
    assert "effective samples" in results.report.read_text(encoding="utf-8")
    assert set(results.theory.verdict) == {"agrees"}
