"""The contract of a medium: a channel defined here alone adds up the nodes' words, and the whole run follows."""

import numpy as np
import pytest
from scipy.stats import norm

import noisyvote
from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal.medium import Superposition
from support.scenarios import figure, one_hot, perfect, rate, recorded, symbol_error, trees

NOISE = 0.09
INFERENCES = 40_000
RNG = np.random.default_rng(5)
TARGETS = RNG.normal(3, 1, 40)
WORDS = TARGETS + RNG.normal(0, [[0.2], [0.3], [0.4], [0.5]], (4, 40))
PAIR_MEANS = np.array([[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]])


class Sums(Awgn):
    """The receiver observes the mean or the sum of each of `groups` groups of words, with Gaussian noise."""

    groups: int = 2
    centred: bool = False

    def fit_medium(self, training):
        nodes = len(training.words)
        size = nodes // self.groups
        weights = np.kron(np.eye(self.groups), np.full(size, 1 / size if training.averaged else 1.0))
        silent_words = training.words.mean(axis=1) if self.centred else np.zeros(nodes)
        return Superposition(weights, np.zeros(self.groups), silent_words)


def sums(**keys):
    return Sums(**{"kind": "sums", "variance": NOISE} | keys)


def regression(folder, channels=None, **keys):
    return recorded(folder, WORDS.T, TARGETS, "regression", INFERENCES, channels=channels or [sums()], **keys)


def assert_mse(results, combiner, errors, variance):
    """The simulated MSE and its closed form are those of each row's error plus Gaussian noise."""
    expected = np.mean(errors**2) + variance
    standard_error = np.sqrt((4 * np.mean(errors**2) * variance + 2 * variance**2) / INFERENCES)
    found = figure(results, "mse", combiner)
    assert found.value == pytest.approx(expected, abs=4.5 * standard_error)
    assert found.theory == pytest.approx(expected, rel=1e-6)


def test_combiners_are_fitted_to_the_observations_and_their_noise(tmp_path):
    calibrated = {"kind": "robust_lr", "label": "calibrated", "calibrate": True}
    results = noisyvote.run(regression(tmp_path, combiners=["native", "robust_lr", "lmmse", calibrated]), workers=1)
    observations = PAIR_MEANS @ WORDS
    assert_mse(results, "native", WORDS.mean(axis=0) - TARGETS, NOISE / 2)

    ridge = np.linalg.solve(observations @ observations.T / 40 + NOISE * np.eye(2), observations @ TARGETS / 40)
    assert_mse(results, "robust_lr", ridge @ observations - TARGETS, NOISE * ridge @ ridge)
    weights = results.weights.groupby("combiner").weight.apply(list)
    assert weights["robust_lr"] == pytest.approx(ridge @ PAIR_MEANS)
    assert weights["calibrated"] == pytest.approx(ridge @ PAIR_MEANS, abs=0.01)

    spread, wanted = observations - observations.mean(axis=1, keepdims=True), TARGETS - TARGETS.mean()
    wiener = np.linalg.solve(spread @ spread.T / 40 + NOISE * np.eye(2), spread @ wanted / 40)
    assert weights["lmmse"] == pytest.approx(wiener @ PAIR_MEANS, rel=1e-3)


@pytest.mark.parametrize("centred", [False, True])
def test_a_crashed_node_adds_nothing_to_its_sum(tmp_path, centred):
    keys = {"faults": [{"kind": "crash", "nodes": [1]}], "combiners": ["native", "median"]}
    results = noisyvote.run(regression(tmp_path, [sums(centred=centred)], **keys), workers=1, out=tmp_path / "out")
    words = WORDS.copy()
    words[1] = WORDS[1].mean() if centred else 0
    errors = words.mean(axis=0) - TARGETS
    assert_mse(results, "native", errors, NOISE / 2)
    assert figure(results, "mse", "median").value == pytest.approx(figure(results, "mse", "native").value, rel=1e-4)
    assert figure(results, "unanswered", "native").value == 0

    budget = results.budget[results.budget.combiner == "native"].set_index("source").value
    sound = np.mean((WORDS.mean(axis=0) - TARGETS) ** 2)
    assert budget["faults.crash"] == pytest.approx(np.mean(errors**2) - sound, rel=1e-4)


def test_noise_and_losses_on_the_links_pass_through_the_medium(tmp_path):
    channels = [sums(groups=1), {"kind": "awgn", "variance": 0.4}, {"kind": "erasure", "rate": 0.1}]
    found = figure(regression(tmp_path, channels), "mse")
    bias = 0.9 * WORDS.mean(axis=0) - TARGETS
    variance = (0.9 * 0.4 + 0.09 * WORDS**2).sum(axis=0) / 16 + NOISE
    assert found.theory == pytest.approx(np.mean(bias**2 + variance))
    assert found.value == pytest.approx(found.theory, abs=4.5 * (found.high - found.low) / 3.92)


def test_words_that_are_lost_together_have_no_closed_form(tmp_path):
    outages = {"kind": "crash", "nodes": [0, 1], "together": True, "mean_up_s": 0.1, "mean_down_s": 0.1}
    results = noisyvote.run(regression(tmp_path, faults=[outages]), workers=1).results
    assert results[results.metric == "mse"].theory.isna().all()


def test_the_window_changes_no_result(tmp_path):
    scenario = regression(tmp_path, [sums(onset_s=3), {"kind": "erasure", "rate": 0.1}])
    small = scenario | {"run": scenario["run"] | {"window": 1024}}
    assert figure(scenario, "mse").value == figure(small, "mse").value


def test_two_classes_are_decided_from_the_sum(tmp_path):
    crash = {"kind": "crash", "nodes": [0]}
    found = figure(perfect(tmp_path, 4, channels=[sums(groups=1, variance=4)], faults=[crash]), "error")
    assert found.value == rate(norm.sf(3 / 2))
    assert found.theory == pytest.approx(norm.sf(3 / 2))


def test_each_of_many_classes_has_a_sum_of_its_own(tmp_path):
    found = figure(one_hot(tmp_path, 4, 3, channels=[sums(variance=2)]), "error")
    assert found.value == rate(symbol_error(3, lead=4 / 2))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"combiners": ["guarded"]}, "guarded needs each node's word by itself, and the channel sums adds"),
        ({"combiners": ["oracle"]}, "oracle needs each node's word"),
        ({"combiners": [{"kind": "given", "weights": [1, 1, 1, 1]}]}, "given needs each node's word"),
        ({"combiners": [{"kind": "bem", "fixed_point": True}]}, "fixed point needs each node's word"),
        ({"faults": [{"kind": "crash", "worst": 1}]}, "worst nodes to lose needs each node's word"),
        ({"gains": "joint"}, "allocating gains, links or bits needs each node's word"),
        ({"run": {"sampling": "importance"}}, "importance sampling needs each node's word"),
        ({"channels": [sums(), sums(label="more")]}, "share the medium of sums already"),
        ({"channels": [sums(nodes=[0, 1])]}, "all nodes share this channel's medium"),
    ],
)
def test_what_cannot_work_on_a_shared_medium_is_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        noisyvote.run(trees(channels=[sums()]) | keys, workers=1)


def test_injection_and_export_are_refused_by_name(tmp_path):
    scenario = trees(channels=[sums()], memory={"bits": 8}, format={"kind": "fixed", "bits": 8})
    with pytest.raises(InputError, match="bit injection, and so FIT, needs each node's word"):
        noisyvote.inject(scenario, workers=1)
    with pytest.raises(InputError, match="an export, needs each node's word"):
        noisyvote.export(scenario, tmp_path / "export")
