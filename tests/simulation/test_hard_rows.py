"""Importance sampling where one row in thousands holds nearly all failures, against sums that are written out here."""

from functools import reduce
from itertools import product

import numpy as np
import pytest
from scipy.stats import norm

import noisyvote
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote.simulation.trial import run_trial
from support.scenarios import recorded
from support.verdicts import analyse

ROWS, HARD = 4000, 2777
LABELS = np.tile([1.0, -1.0], ROWS // 2)  # the hard row's is -1
RUN = {"run": {"trials": 1, "inferences": 5 * ROWS, "sampling": "importance"}}
FLIPS = {"format": {"kind": "fixed", "bits": 8, "fraction_bits": 6}, "faults": [{"kind": "bit_flip", "rate": 1e-4}]}


def table(folder, usual, hard, **keys):
    """Rows whose words, times the label, are `usual`; but for one, where they are `hard`."""
    leads = np.tile(np.array(usual, float), (ROWS, 1))
    leads[HARD] = hard
    return recorded(folder, leads * LABELS[:, None], LABELS, "classification", **keys) | RUN


def assert_finds(finding, metric, truth):
    figure = finding.figures[finding.plan.labels[0], metric]
    value, low, high = np.array(figure.estimate) / truth
    assert not figure.doubt
    assert high - low < 0.5
    assert abs(value - 1) < high - low


def chance_of_a_negative_sum(code, nodes):
    """Of equal 8-bit words whose bits flip at 1e-4, and the chance of any other sum."""
    flips = np.bitwise_count((np.arange(-128, 128) ^ code) & 255).astype(int)
    sums = reduce(np.convolve, [1e-4**flips * (1 - 1e-4) ** (8 - flips)] * nodes)
    return sums[: 128 * nodes].sum(), sums[128 * nodes :].sum()


def over_events(chances, is_failure):
    """The chance of a failure, over every set of these independent events."""
    sets = np.array(list(product([False, True], repeat=len(chances))))
    return sum(np.prod(np.where(own, chances, 1 - np.array(chances))) for own in sets if is_failure(own))


def test_flips_and_the_error_on_each_class(tmp_path):
    longer = {"run": RUN["run"] | {"inferences": 15 * ROWS}}
    finding = analyse(table(tmp_path, [1.5] * 9, [0.375] * 9, **FLIPS) | longer)
    hard = chance_of_a_negative_sum(-24, 9)[1]
    assert_finds(finding, "mismatch", hard / ROWS)
    assert_finds(finding, "silent", hard / ROWS)
    assert_finds(finding, "false_positive_rate", 2 * hard / ROWS)
    assert_finds(finding, "false_negative_rate", chance_of_a_negative_sum(96, 9)[0])


def test_each_row_has_its_own_mean_loss(tmp_path):
    (point,) = load(table(tmp_path, [1.5] * 9, [0.375] * 9, **FLIPS)).points
    result = run_trial(prepare(point.scenario, train(point.scenario, 0), 0), is_first=True)
    losses, hard = result.scores[0].by_row["mismatch"], chance_of_a_negative_sum(-24, 9)[1]
    assert (losses.largest / hard, losses.mean * ROWS / hard) == pytest.approx((1, 1), rel=0.15)


def test_the_widest_lead_rests_on_one_word(tmp_path):
    scenario = table(tmp_path, [1] * 7, [20] + [-0.1] * 6, channels=[{"kind": "erasure", "rate": 1e-5}])
    assert_finds(analyse(scenario), "mismatch", 1e-5 / ROWS)


def test_only_one_row_rests_on_the_node_that_crashes_most(tmp_path):
    crash = {"kind": "crash", "mean_up_s": [1e4, 1e15, 1e15], "mean_down_s": 1}
    scenario = table(tmp_path, [-0.1, 1, -0.1], [9, -0.1, -0.1], faults=[crash])
    assert_finds(analyse(scenario), "mismatch", 1 / 10_001 / ROWS + 1e-15)


@pytest.mark.parametrize("combiner", ["majority", "median"])
def test_a_narrow_vote_with_a_wide_sum(combiner, tmp_path):
    keys = {"channels": [{"kind": "awgn", "variance": 0.04}], "combiners": [combiner]}
    hard = np.array([1, 9, 9, 9, -1, -1, -1])
    truth = over_events(norm.sf(hard / 0.2), lambda wrong: wrong.sum() > 3)
    assert_finds(analyse(table(tmp_path, [1] * 7, hard, **keys)), "mismatch", truth / ROWS)


@pytest.mark.parametrize(
    ("fault", "share"),
    [({"kind": "crash"}, 1), ({"kind": "stuck_at", "value": 0}, 1), ({"kind": "crash", "onset_s": 10}, 0.5)],
    ids=["dead", "stuck", "dies later"],
)
def test_a_row_that_is_hard_only_without_a_node(fault, share, tmp_path):
    keys = {"faults": [fault | {"nodes": [0]}], "channels": [{"kind": "awgn", "variance": 0.01, "nodes": [1, 2]}]}
    scenario = table(tmp_path, [1, 1, 1], [9, 0.4, 0.4], **keys)
    assert_finds(analyse(scenario), "mismatch", share * norm.sf(0.8 / 0.02**0.5) / ROWS)


def test_a_vote_over_fading_digital_links(tmp_path):
    keys = {"format": "sign", "channels": ["fading", {"kind": "digital", "ebn0_db": 30}], "combiners": ["majority"]}
    hard, flip = np.array([1] * 6 + [-1] * 3), (1 - 1.001**-0.5) / 2
    truth = over_events(np.where(hard > 0, flip, 1 - flip), lambda wrong: wrong.sum() > 4) / ROWS
    assert_finds(analyse(table(tmp_path, [1] * 9, hard, **keys)), "mismatch", truth)


def test_a_regressor_whose_nodes_differ_on_one_row(tmp_path):
    targets = np.linspace(0, 1, ROWS)
    words = np.tile(targets[:, None], 5)
    words[HARD] += (offsets := np.array([1, 1, 0, -1, -1]))
    scenario = recorded(
        tmp_path, words, targets, "regression", faults=[{"kind": "crash", "mean_up_s": 1e4, "mean_down_s": 1}]
    )
    truth = over_events([1 / 10_001] * 5, lambda down: down.all() or abs(offsets[~down].mean()) > 0.4) / ROWS
    assert_finds(analyse(scenario | {"run": RUN["run"] | {"tolerance": 0.4}}), "silent", truth)


def test_a_close_rival_among_many_classes(tmp_path):
    labels = np.arange(ROWS) % 3
    words = np.tile(np.eye(3)[labels], 2)  # each node's scores in turn
    words[HARD, [(labels[HARD] + 1) % 3, (labels[HARD] + 1) % 3 + 3]] = 0.5
    scenario = recorded(tmp_path, words, labels, "classification", channels=[{"kind": "awgn", "variance": 0.08**2}])
    assert_finds(analyse(scenario | RUN), "mismatch", norm.sf(1 / 0.16) / ROWS)


def test_a_plug_in_is_doubted_until_each_row_has_had_enough_draws(tmp_path):
    class Mean(noisyvote.Combiner):
        def combine(self, words, evidence):
            return np.mean(words, axis=0)

    keys = {"channels": [{"kind": "awgn", "variance": 0.04}], "combiners": [Mean(kind="mean"), "unweighted"]}
    figures = analyse(table(tmp_path, [1] * 3, [1] * 3, **keys)).figures
    assert figures["mean", "mismatch"].doubt.code == "doubt.unranked_rows"
    assert not figures["unweighted", "mismatch"].doubt
