"""The FIT of crashes and of flips of sent words, against enumeration and against simulated lives."""

from itertools import product

import numpy as np
import pytest

import noisyvote
from noisyvote.injection.nodes import injector
from support.injections import FIT_S
from support.scenarios import figure, one_hot, perfect, rate, recorded

NIBBLE = {"kind": "fixed", "bits": 4, "fraction_bits": 2}
ON_ROWS = [{"metric": "fit_silent", "at_most": 1, "over": "rows"}]


def judged(scenario, requirements=ON_ROWS):
    return noisyvote.inject(scenario | {"requirements": requirements}, workers=1).requirements.iloc[0]


def votes(nodes, rows=40):
    """Words on the grid of NIBBLE, (rows, nodes), and labels."""
    rng = np.random.default_rng(0)
    labels = np.tile([1.0, -1.0], rows // 2)
    return np.clip(np.round(4 * labels[:, None] + rng.normal(0, 3, (rows, nodes))), -8, 7) / 4, labels


def decided(words):
    """A sum's decision, with a tie as +1; NaN if every word is lost."""
    return np.where(np.isnan(words).all(axis=-1), np.nan, np.where(np.nansum(words, axis=-1) < 0, -1, 1))


def flip_failures(words, chance, held=lambda codes: codes):
    """The chance that flips change a decision, over every pattern of them. `held` then acts on the codes."""
    nodes = words.shape[1]
    masks = np.array(list(product(range(16), repeat=nodes)))
    flips = np.bitwise_count(masks).sum(axis=1).astype(int)
    codes = (4 * words).astype(int) & 15

    def decisions(sent):
        return decided((held(sent) ^ 8) - 8.0)

    changed = decisions(codes ^ masks[:, None]) != decisions(codes)
    return chance**flips * (1 - chance) ** (4 * nodes - flips) @ changed.mean(axis=1)


def flipping(folder, words, labels, chance, *more):
    faults = [{"kind": "bit_flip", "rate": chance}, *more]
    return recorded(folder, words, labels, "classification", format=NIBBLE, faults=faults, combiners=["unweighted"])


@pytest.mark.parametrize("chance", [1e-12, 1e-3])
def test_flips_agree_with_enumeration(tmp_path, chance):
    words, labels = votes(3)
    found = judged(flipping(tmp_path, words, labels, chance))
    truth = FIT_S * 1000 * flip_failures(words, chance)
    assert found.low <= truth * (1 + 1e-9) <= found.high * (1 + 2e-9) < 1.05 * truth
    assert found.value == pytest.approx(truth, rel=12 * chance + 1e-9)


def test_flips_that_do_harm_only_in_pairs_have_their_value(tmp_path):
    labels = np.tile([1.0, -1.0], 4)
    words = np.tile(1.25 * labels[:, None], 3)
    found = judged(flipping(tmp_path, words, labels, 1e-9))
    assert [found.value, found.high] == pytest.approx([FIT_S * 1000 * flip_failures(words, 1e-9)] * 2, rel=1e-6)
    assert 0 < found.value < 100


def test_flips_are_measured_through_a_stuck_bit(tmp_path):
    words, labels = votes(3)
    stuck = {"kind": "stuck_bit", "nodes": [1], "bit": 3, "level": 1}
    truth = flip_failures(words, 1e-12, lambda codes: codes | [0, 8, 0])
    assert truth != pytest.approx(flip_failures(words, 1e-12), rel=0.05, abs=0)
    assert judged(flipping(tmp_path, words, labels, 1e-12, stuck)).value == pytest.approx(FIT_S * 1000 * truth)


def test_sets_that_are_too_many_to_try_are_bounded(tmp_path, monkeypatch):
    labels = np.tile([1.0, -1.0], 4)
    words = np.tile(1.25 * labels[:, None], 3)
    monkeypatch.setattr(injector, "_MOST_SETS", 0)
    found = judged(flipping(tmp_path, words, labels, 1e-9))
    assert found.value == 0
    assert found.high > FIT_S * 1000 * flip_failures(words, 1e-9)


def test_a_flip_with_a_node_down_is_counted_and_the_crash_alone_is_not(tmp_path):
    """Node 0 is down a tenth of the time. Only then can one flip turn the sum."""
    labels = np.tile([1.0, -1.0], 4)
    words = np.tile(0.75 * labels[:, None], 3)
    crash = {"kind": "crash", "nodes": [0], "mean_up_s": 9e6, "mean_down_s": 1e6}
    found = judged(flipping(tmp_path, words, labels, 1e-12, crash))
    truth = 0.1 * flip_failures(words[:, 1:], 1e-12) + 0.9 * flip_failures(words, 1e-12)
    assert found.value == pytest.approx(FIT_S * 1000 * truth, rel=1e-6)
    assert found.value > 100


def lived(words, up_s, down_s, coverage, mission_s, missions):
    """Silent crashes per second of being up, at 1,000 inferences a second on random rows.

    A crash counts if it is unnoticed, and a result is changed before its repair by it and the unnoticed crashes that
    it found present and that still last.
    """
    rng, nodes, failures, up_for_s = np.random.default_rng(1), words.shape[1], 0, 0
    intact = decided(words)
    shares = {
        down: np.mean(decided(np.where(down, np.nan, words)) != intact) for down in product([False, True], repeat=nodes)
    }
    for _ in range(missions):
        outages = []
        for node in range(nodes):
            now = 0
            while (crash := now + rng.exponential(up_s)) < mission_s:
                up_for_s += crash - now
                now = min(crash + rng.exponential(down_s), mission_s) if down_s else mission_s
                outages += [(crash, now, node)] * (rng.random() >= coverage)
            up_for_s += mission_s - now
        for crash, repair, _ in outages:
            present = [(end, node) for start, end, node in outages if start <= crash < end]
            now, spared = crash, 1
            for until in sorted(end for end, _ in present if end <= repair):
                down = {node for end, node in present if end >= until}
                inferences = int(1000 * (until - now) + rng.random())
                spared *= (1 - shares[tuple(node in down for node in range(nodes))]) ** inferences
                now = until
            failures += 1 - spared
    return nodes * failures / up_for_s


@pytest.mark.parametrize(
    ("up_s", "down_s", "coverage", "mission_s", "missions"),
    [(0.2, 0.005, 0, 5, 60), (0.2, 0.02, 0.5, 2, 3000), (1, None, 0, 0.05, 30_000), (1000, None, 0.3, 100, 15_000)],
)
def test_crashes_agree_with_simulated_lives(tmp_path, up_s, down_s, coverage, mission_s, missions):
    words, labels = votes(4)
    crash = {"kind": "crash", "mean_up_s": up_s, "mean_down_s": down_s, "diagnostic_coverage": coverage}
    scenario = recorded(tmp_path, words, labels, "classification", faults=[crash], combiners=["unweighted"])
    scenario["run"]["mission_s"] = mission_s
    found, truth = judged(scenario), FIT_S * lived(words, up_s, down_s, coverage, mission_s, missions)
    assert found.value == pytest.approx(truth, rel=0.1)
    assert found.low < 1.05 * truth
    assert 0.95 * truth < found.high < 1.5 * truth


@pytest.mark.parametrize("scenario_of", [lambda folder: perfect(folder, 3), lambda folder: one_hot(folder, 3, 4)])
def test_only_the_last_of_three_equal_voters_to_crash_does_harm(tmp_path, scenario_of):
    scenario = scenario_of(tmp_path) | {"faults": [{"kind": "crash", "mean_up_s": 3.6e9}]}
    scenario["run"]["mission_s"] = 3.6e8
    both_down = np.mean(np.expm1(-0.1 * (np.arange(10_000) + 0.5) / 10_000) ** 2)
    found = judged(scenario)
    assert [found.value, found.high] == pytest.approx([3000 * both_down] * 2, rel=1e-4)


def test_a_group_is_one_fault_whose_noticed_crashes_are_detected(tmp_path):
    supply = {"kind": "crash", "label": "rail", "together": True, "mean_up_s": 3.6e10, "mean_down_s": 3600}
    done = noisyvote.inject(perfect(tmp_path, 3, faults=[supply | {"diagnostic_coverage": 0.9}]), workers=1)
    (row,) = done.fmeda.itertuples()
    assert (row.site, row.fit) == ("rail", pytest.approx(100))
    assert [row.fit_detected, row.fit_silent, row.diagnostic_coverage] == pytest.approx([90, 10, 0.9], rel=1e-5)
    assert "memory only" not in " ".join(done.summary)


def test_a_crash_that_harmed_no_row_counts_for_new_rows_and_coverage_is_advised(tmp_path):
    crash = {"kind": "crash", "mean_up_s": 3.6e10, "mean_down_s": 3600}
    limit = [{"metric": "fit_silent", "at_most": 5}]
    found = judged(perfect(tmp_path, 3, faults=[crash]), limit)
    assert (found.verdict, found.high) == ("undecided", pytest.approx(300, rel=1e-4))
    assert "`diagnostic_coverage` of 0.99 would" in found.reason
    assert judged(perfect(tmp_path, 3, faults=[crash | {"diagnostic_coverage": 0.99}]), limit).verdict == "passes"


@pytest.mark.parametrize("sampling", ["plain", "importance"])
@pytest.mark.parametrize("classes", [2, 3])
def test_trials_class_a_crash_as_fit_does(tmp_path, sampling, classes):
    crash = {"kind": "crash", "mean_up_s": 0.004, "mean_down_s": 0.001, "diagnostic_coverage": 0.75}
    scenario = perfect(tmp_path, 1) if classes == 2 else one_hot(tmp_path, 1, classes)
    scenario["run"] |= {"sampling": sampling, "inferences": 30_000}
    done = noisyvote.run(scenario | {"faults": [crash]}, workers=1)
    assert figure(done, "detected").value == rate(0.15, 10_000)
    assert figure(done, "silent").value == rate(0.05, 10_000)
