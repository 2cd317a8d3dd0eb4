import numpy as np
import pytest

from noisyvote.combiners.linear_bank import LinearBank
from noisyvote.combiners.rule import LinearRule
from support.scenarios import figure, rate, recorded, stumps, trees
from support.trials import prepare_trial, run_one_trial, simulated

LINKS = [{"kind": "awgn", "snr_db": 0}, {"kind": "erasure", "rate": 0.4}]


@pytest.mark.parametrize("size", [1, 4, 7])
@pytest.mark.parametrize("kind", ["bagging", "gradient_boosting", "real_adaboost"])
def test_results_are_the_rules_own_for_each_pattern_of_losses(kind, size):
    scenario = trees(ensemble={"kind": kind, "size": size}, combiners=["native", "lr", "gem"], channels=LINKS)
    prepared = prepare_trial(
        stumps(size, combiners=["native", "reweighted"], channels=LINKS) if "ada" in kind else scenario
    )
    words, results = simulated(prepared)
    answered, origins = ~np.isnan(words).all(axis=0), np.resize(prepared.truth.origins, words.shape[1])
    assert np.isnan(results[:, ~answered]).all()
    for rule, found in zip(prepared.design.rules, results, strict=True):
        weights, intercepts = rule.given(~np.isnan(words.T[answered]))
        expected = np.nansum(weights * words.T[answered], axis=1) + intercepts - origins[answered]
        np.testing.assert_allclose(found[answered], expected, atol=1e-5 * np.abs(expected).max(), equal_nan=False)


def test_votes_that_tie_once_words_are_lost_decide_plus(tmp_path):
    """In float32, 0.1 + 0.1 + 0.1 - 0.1 - 0.1 - 0.1 is not 0."""
    votes = 0.1 * np.array([[1] * 5 + [-1] * 4, [-1] * 5 + [1] * 4])
    prepared = prepare_trial(recorded(tmp_path, votes, [1, -1], "classification", 5000, channels=LINKS[1:]))
    words, (results,) = simulated(prepared)
    leads, answered = np.nansum(np.sign(words), axis=0), ~np.isnan(results)
    assert (leads[answered] == 0).any()
    np.testing.assert_array_equal(np.sign(results[answered]), np.sign(leads[answered]))


@pytest.mark.parametrize("vote", [0.1, 0.3, 1 / 3, 0.7])
def test_a_tie_that_a_fault_makes_decides_plus(vote, tmp_path):
    outputs = [[vote, vote, 0.9 * vote, -0.37, -vote], [-vote, vote, 0.11, 0.23, vote]]
    faults = [
        {"kind": "stuck_at", "nodes": [2], "value": 0},
        {"kind": "stuck_at", "label": "b", "nodes": [3], "value": -vote},
    ]
    assert not simulated(prepare_trial(recorded(tmp_path, outputs, [1, -1], "classification", 2, faults=faults)))[
        1
    ].any()


def test_the_faintest_noise_still_breaks_a_tie(tmp_path):
    scenario = recorded(tmp_path, [[1, -1], [-1, 1]], [1, -1], "classification")
    assert figure(scenario | {"channels": [{"kind": "awgn", "variance": 1e-18}]}, "mismatch").value == rate(0.5)


def test_losing_a_word_that_does_not_matter_changes_nothing(tmp_path):
    """One node has no weight, or all nodes agree. Rounding must not count as a silent error."""
    outputs = np.random.default_rng(1).normal(size=(50, 3))
    crash = {"faults": [{"kind": "crash", "nodes": [1]}]}
    unweighed = [{"kind": "given", "weights": [0.3, 0, 0.7]}]
    for table, combiners in ((outputs, unweighed), (outputs[:, [0, 0, 0]], ["bem"])):
        scenario = recorded(tmp_path, table, outputs[:, 2], "regression", 50, combiners=combiners, **crash)
        assert run_one_trial(scenario).scores[0].sums["silent"].total == 0


@pytest.mark.parametrize("rules", [1, 2, 3, 4, 5, 6, 13])
@pytest.mark.parametrize(("nodes", "width"), [(1, 3), (5, 203), (70, 131)])
def test_any_number_of_rules_gives_the_matrix_product_and_the_bits_of_the_lossy_kernel(rules, nodes, width):
    rng = np.random.default_rng(0)
    weights, used = rng.normal(size=(rules, nodes)), rng.permutation(nodes + 2)[:nodes]
    bank = LinearBank({2 * k: LinearRule(own, 0, np.zeros(nodes)) for k, own in enumerate(weights)}, used, 0)
    deviation = rng.normal(size=(nodes + 2, width)).astype(np.float32)
    table = rng.normal(size=(rules, 7 + width)).astype(np.float32)
    results, lossy = np.zeros((2, 2 * rules, width + 9), np.float32)
    bank.weigh(deviation, 7, table, None, results, 4)
    bank.weigh(deviation, 7, table, np.zeros((nodes + 2, 7 + width), np.float32), lossy, 4)

    expected = np.zeros(results.shape)
    expected[::2, 4 : 4 + width] = table[:, 7:] + weights @ deviation[used]
    np.testing.assert_allclose(results, expected, atol=2e-5)
    np.testing.assert_array_equal(results, lossy)
