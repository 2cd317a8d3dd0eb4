"""Importance sampling of digital links and of rates that differ by node, against sums that are written out here."""

from functools import reduce

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import gamma, norm

import noisyvote
from noisyvote.scenario.loading.study import load
from noisyvote_hw.importance.fades import FadeProposal
from noisyvote_hw.importance.mixture import TARGETS
from support.scenarios import figure, one_hot, perfect, recorded

SIGN, NIBBLE = {"format": "sign"}, {"format": {"kind": "fixed", "bits": 4, "fraction_bits": 2}}


def digital(ebn0_db, **keys):
    return {"kind": "digital", "ebn0_db": ebn0_db, **keys}


def flip(ebn0_db, rate=1):
    return norm.sf(np.sqrt(2 * rate * 10 ** (np.array(ebn0_db) / 10)))


def faded_flip(ebn0_db):
    return (1 - (1 + 10 ** (-np.array(ebn0_db) / 10)) ** -0.5) / 2


def at_least(count, chances):
    """The chance of so many of these independent events, or more."""
    counts = np.ones(1)
    for chance in chances:
        counts = np.convolve(counts, [1 - chance, chance])
    return counts[count:].sum()


def assert_finds(scenario, metric, truth, inferences=16_000, has_theory=True):
    run = {"trials": 1, "inferences": inferences, "sampling": "importance", "paired_inferences": 0}
    row = figure(scenario | {"run": run}, metric)
    assert truth < 1e-6
    assert row.high < 1.3 * row.value
    assert abs(row.value - truth) < 2.2 * (row.high - row.value)
    assert not has_theory or row.theory == pytest.approx(truth, rel=1e-3, abs=0)


def test_a_vote_over_unequal_fading_links(tmp_path):
    levels = np.linspace(4, 16, 11).tolist()
    scenario = perfect(tmp_path, 11, **SIGN, channels=[digital(levels), "fading"], combiners=["majority"])
    assert_finds(scenario, "mismatch", at_least(6, faded_flip(levels)))


def test_a_vote_on_rows_where_some_nodes_dissent(tmp_path):
    labels, votes = np.array([1.0, -1.0] * 6), 1 - 2 * np.eye(12, 11)
    scenario = recorded(tmp_path, votes * labels[:, None], labels, "classification", **SIGN, combiners=["majority"])
    rate = faded_flip(12)
    truth = np.mean([at_least(6, np.where(row > 0, rate, 1 - rate)) for row in votes])
    assert_finds(scenario | {"channels": [digital(12), "fading"]}, "mismatch", truth)


def test_the_fades_learn_that_dissenters_are_strong_where_the_others_are_weak():
    """So `lmmse` fails. Any four of the sixteen links dissent, so a mixture for each link cannot learn it."""
    rng, proposal = np.random.default_rng(0), FadeProposal(np.zeros(16))
    for _ in range(4):
        dissents = rng.random((16, 12_000)).argsort(axis=0) < 4
        draw = proposal.draw(rng, dissents, is_pilot=True)
        powers = np.square(draw.details[0], dtype=float)
        terms = draw.weights * ((powers * dissents).sum(axis=0) > 4) * ((powers * ~dissents).sum(axis=0) < 1)
        proposal.learn([(draw, np.eye(TARGETS + 1, 1) * terms)])
    assert terms.sum() ** 2 / (terms @ terms) > 300
    assert terms.mean() == pytest.approx(gamma.sf(4, 4) * gamma.cdf(1, 12), rel=0.15, abs=0)


def test_a_weighted_sum_that_rests_on_its_strongest_link(tmp_path):
    combiners = [{"kind": "given", "weights": [1, 1, 3]}]
    assert_finds(
        perfect(tmp_path, 3, **SIGN, channels=[digital([0, 3, 13])], combiners=combiners), "mismatch", flip(13)
    )


def test_a_hamming_code_that_miscorrects_the_sign(tmp_path):
    scenario = perfect(tmp_path, 1, **NIBBLE, channels=[digital(12, code="hamming")])
    truth = 9 * flip(12, 4 / 7) ** 2  # a word of ±1 that is wrong in other bits keeps its sign, or is a 0 that says +1
    assert_finds(scenario, "false_negative_rate", truth, has_theory=False)


def hamming_sum_mismatch(bits, code, nodes, ebn0_db, is_qam):
    """The plain sum of equal words of ±`code`, in a Hamming code with 4 check bits, over Rayleigh fading."""
    columns = np.array([1, 2, 4, 8, 3, 5, 6, 7, 9, 10, 11, 12, 13, 14][: bits + 4])
    patterns = np.arange(2 ** len(columns))
    wrong = patterns[:, None] >> np.arange(len(columns)) & 1
    syndromes = np.bitwise_xor.reduce(wrong * columns, axis=1)
    masks = (patterns ^ (syndromes[:, None] == columns) @ 2 ** np.arange(len(columns))) >> 4
    is_lost = (syndromes > 0) & ~np.isin(syndromes, columns)

    powers = np.geomspace(1e-9, 30, 300)
    snrs = powers * 10 ** (ebn0_db / 10) * bits / len(columns)
    flips = norm.sf(np.sqrt(2 * snrs))
    pair = np.array([(1 - flips) ** 2, flips * (1 - flips), flips**2])
    if is_qam:
        first, second, third = norm.sf(np.outer([1, 3, 5], np.sqrt(0.8 * snrs)))
        pair = np.array([1 - 1.5 * first, (3 * first - 2 * second + third) / 4, second - third / 2])
    given_fade = reduce(np.multiply, (pair[errors] for errors in (wrong[:, ::2] + wrong[:, 1::2]).T))
    chances = np.trapezoid(given_fade * powers * np.exp(-powers), np.log(powers))

    half, found = 2 ** (bits - 1), []
    for sent in (code, -code):
        word = np.bincount(np.where(is_lost, half, (sent + half) ^ masks), chances, 2 * half)
        sums = reduce(np.convolve, [word] * nodes)
        found.append(sums[: half * nodes].sum() if sent > 0 else sums[half * nodes :].sum())
    return np.mean(found)


@pytest.mark.parametrize(("bits", "modulation"), [(8, "bpsk"), (8, "qam16"), (10, "bpsk")])
def test_a_sum_of_coded_words_over_fading_links(bits, modulation, tmp_path):
    """Words of up to 8 bits have a table of all their patterns of errors, and longer ones a sample."""
    channels = ["fading", digital(38, code="hamming", modulation=modulation)]
    scenario = perfect(
        tmp_path, 7, format={"kind": "fixed", "bits": bits, "fraction_bits": bits - 2}, channels=channels
    )
    truth = hamming_sum_mismatch(bits, 2 ** (bits - 2), 7, 38, modulation == "qam16")
    assert_finds(scenario, "mismatch", truth, has_theory=False)


def test_one_in_a_billion_is_decided_on_coded_links(tmp_path):
    requirement = {"metric": "mismatch", "at_most": 1e-9, "over": "rows"}
    scenario = perfect(tmp_path, 9, **SIGN, combiners=["lmmse"], requirements=[requirement])
    scenario["run"] = {"sampling": "importance", "trials": 1, "inferences": 16_000}
    scenario["sweep"] = {"channels": {str(db): ["fading", digital(db, code="hamming")] for db in (5, 20)}}
    assert noisyvote.run(scenario, workers=1).requirements.verdict.tolist() == ["fails", "passes"]


@pytest.mark.parametrize(
    ("run", "keys", "length"),
    [
        ({}, {}, (1, 500_000)),
        ({}, {"data": {"name": "breast_cancer"}, "ensemble": {"kind": "real_adaboost", "size": 3}}, (20, 8000)),
        ({"trials": 20}, {}, (20, 100_000)),
        ({"sampling": "plain"}, {}, (20, 100_000)),
        ({}, {"faults": [{"kind": "crash", "mean_up_s": 1e6}]}, (20, 100_000)),
    ],
    ids=["one design", "many designs", "as given", "plain", "wear"],
)
def test_the_default_run_on_digital_links_is_shorter(run, keys, length, tmp_path):
    scenario = perfect(tmp_path, 3, **SIGN, channels=[digital(9)]) | keys | {"run": {"sampling": "importance"} | run}
    (point,) = load(scenario).points
    assert (point.scenario.run.trials, point.scenario.run.inferences) == length


def test_the_squared_error_of_words_that_pass_the_parity_check(tmp_path):
    """Of the ten pairs of errors, each bit is in four. The word is 0, so its sign moves it against the other bits."""
    scenario = recorded(tmp_path, np.zeros((4, 1)), [1e-30, 0, 0, 0], "regression", **NIBBLE)
    moves = np.array([0, 0.25, 0.5, 1, -2])
    truth = flip(11, 0.8) ** 2 * np.triu(np.square(np.add.outer(moves, moves)), 1).sum()
    assert_finds(scenario | {"channels": [digital(11, code="parity")]}, "mse", truth)


def test_the_words_of_many_classes_share_their_fade_and_their_loss(tmp_path):
    def lost(power):
        return np.exp(-power) * (1 - (0.5 + 0.5 * (1 - 2 * norm.sf(np.sqrt(1.6e3 * power))) ** 5) ** 3)

    scenario = one_hot(tmp_path, 3, 3, **NIBBLE, channels=["fading", digital(30, code="parity")])
    assert_finds(scenario, "unanswered", quad(lost, 0, 0.05, points=[1e-3, 5e-3])[0] ** 3)


def test_lmmse_follows_the_stronger_of_two_fading_links(tmp_path):
    """Its weights rise with a link's strength, so the weaker of two equal words never outvotes the other."""
    scenario = perfect(tmp_path, 2, **SIGN, channels=[digital(35), "fading"], combiners=["lmmse"])
    assert_finds(scenario, "mismatch", 2 * faded_flip(35) - faded_flip(35 - 10 * np.log10(2)), has_theory=False)


@pytest.mark.parametrize(
    ("keys", "metric", "truth"),
    [
        ({"channels": [{"kind": "erasure", "rate": [1e-2, 1e-5, 1]}]}, "unanswered", 1e-7),
        (
            {"faults": [{"kind": "crash", "mean_up_s": [99, 999, 9], "mean_down_s": [1, 1, 1e-3]}]},
            "unanswered",
            1e-8 / 9.001,
        ),
        ({"faults": [{"kind": "bit_flip", "rate": [1e-3, 0, 1e-6]}], **SIGN}, "mismatch", 1e-9),
        ({"channels": [{"kind": "fading", "outage_db": [-20, -30, -40]}]}, "unanswered", 1e-9 * (1 - 5.5e-3)),
    ],
    ids=["erasure", "crash", "bit_flip", "fading"],
)
def test_rates_that_differ_by_node(keys, metric, truth, tmp_path):
    assert_finds(perfect(tmp_path, 3, **keys), metric, truth)
