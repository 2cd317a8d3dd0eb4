"""Classification into many classes, against closed forms, plain NumPy and the libraries' own decisions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier

import noisyvote
from noisyvote.api.estimators import RobustEnsembleClassifier
from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.design import built_designs
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote.simulation.hosting import hosted
from noisyvote.theory.classification import overtaken
from support.commands import command
from support.scenarios import figure, one_hot, rate, recorded, symbol_error
from support.tools import PROGRAMS, require
from support.verdicts import analyse


def awgn(variance):
    return {"kind": "awgn", "variance": variance}


def erasure(chance):
    return {"kind": "erasure", "rate": chance}


def iris(**keys):
    features, labels = load_iris(return_X_y=True, as_frame=True)
    features = features.iloc[:, :2]  # the sepals leave narrow margins, which a flipped bit can cross
    model = GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0).fit(features, labels)
    data = {"table": features.assign(y=labels), "target": "y", "task": "classification"}
    return {
        "data": data | {"train_fraction": 1, "evaluate_on": "train"},
        "ensemble": {"kind": "imported", "model": model},
        "combiners": ["native"],
        "run": {"trials": 1, "inferences": 3000},
        **keys,
    }


@pytest.mark.parametrize(("classes", "lead"), [(3, 0.0), (10, 2.0), (256, 5.0), (10, 15.0), (3, 40.0)])
def test_the_integral_agrees_with_adaptive_quadrature(classes, lead):
    found = overtaken(np.eye(classes)[:, :1] * lead, 1.0, np.array([0]))
    assert found[0] == pytest.approx(symbol_error(classes, lead), rel=1e-6, abs=0)


def test_noise_is_for_each_word_and_a_loss_takes_them_all(tmp_path):
    arrived = np.arange(1, 4)
    expected = 0.3**3 + binom.pmf(arrived, 3, 0.7) @ [symbol_error(4, (2 * count) ** 0.5) for count in arrived]
    results = noisyvote.run(one_hot(tmp_path, 3, 4, channels=[awgn(0.5), erasure(0.3)]), workers=1)
    for metric in ("error", "balanced_error"):
        assert figure(results, metric).value == rate(expected)
        assert figure(results, metric).theory == pytest.approx(expected)
    assert figure(results, "unanswered").value == rate(0.3**3)


def test_the_snr_is_over_nodes_and_classes(tmp_path):
    """Two nodes send a power of 1 each, so at 0 dB each word has a variance of 1, and each sum one of 2."""
    results = noisyvote.run(one_hot(tmp_path, 2, 5, channels=[{"kind": "awgn", "snr_db": 0}]), workers=1)
    assert figure(results, "error").value == rate(symbol_error(5, 2**0.5))


@pytest.mark.parametrize(
    ("keys", "lost"),
    [
        ({"channels": [{"kind": "burst", "enter": 0.1, "leave": 0.4}]}, 0.2),
        ({"channels": [{"kind": "fading", "outage_db": -7}]}, -np.expm1(-(10**-0.7))),
        ({"faults": [{"kind": "crash", "mean_up_s": 0.008, "mean_down_s": 0.002}]}, 0.2),
        ({"timing": {"link": {"kind": "exponential", "mean_s": 1e-4}, "deadline_s": 1.6e-4}}, np.exp(-1.6)),
    ],
)
def test_a_burst_a_fade_a_crash_and_a_delay_take_all_words_at_once(keys, lost, tmp_path):
    found = analyse(one_hot(tmp_path, 1, 3, inferences=30_000, **keys))
    assert found.estimate("native", "unanswered").value == rate(lost, 30_000 / 4)
    assert found.estimate("native", "error").value == found.estimate("native", "unanswered").value


def test_every_combiner_decides_as_numpy_does(tmp_path):
    rng = np.random.default_rng(0)
    words, weights = rng.normal(size=(300, 5, 4)), rng.random(5)
    votes = (words.argmax(axis=2)[:, :, None] == np.arange(4)).sum(axis=1)
    scores = {"unweighted": words.sum(axis=1), "median": np.median(words, axis=1), "majority": votes}
    scores |= {"trimmed_mean": np.sort(words, axis=1)[:, 1:-1].sum(axis=1), "given": weights @ words}
    for kind, score in scores.items():
        combiner = {"kind": kind, "weights": weights.tolist()} if kind == "given" else kind
        scenario = recorded(tmp_path, words.reshape(300, -1), score.argmax(axis=1), "classification", 300)
        assert analyse(scenario | {"combiners": [combiner]}).estimate(kind, "error").value == 0, kind


def test_reweighting_and_joint_gains_find_the_optimum(tmp_path):
    """With equal signals the best weights are 1/σ², and the best use of the power is all on the quietest link."""
    variances = np.array([0.5, 2, 8])
    scenario = one_hot(tmp_path, 3, 4, channels=[awgn(variances.tolist())], combiners=["reweighted"])
    best = symbol_error(4, np.sum(1 / variances) ** 0.5)
    assert figure(scenario, "error").theory == pytest.approx(best, rel=1e-4)
    calibrated = scenario | {"combiners": [{"kind": "reweighted", "calibrate": True}]}
    assert figure(calibrated, "error").value == rate(best)
    joint = scenario | {"gains": {"kind": "joint", "constraint": "power", "budget": 3}}
    assert figure(joint, "error").theory == pytest.approx(symbol_error(4, (3 / 0.5) ** 0.5), rel=1e-2)


def test_the_guard_drops_a_node_whose_bits_flip(tmp_path):
    keys = {"format": {"kind": "fixed", "bits": 8, "fraction_bits": 2}, "channels": [awgn(0.01)]}
    keys["faults"] = [{"kind": "bit_flip", "rate": 0.2, "nodes": [2]}]
    found = analyse(one_hot(tmp_path, 5, 3, inferences=20_000, combiners=["native", "guarded", "oracle"], **keys))
    assert found.estimate("native", "error").value > 0.2
    assert found.estimate("guarded", "error").value < 1e-3
    assert found.estimate("oracle", "error").value == 0
    assert found.estimate("guarded", "caught").value > 0.95


def test_energy_and_costs_count_every_word(tmp_path):
    keys = {"format": {"kind": "fixed", "bits": 8}, "energy": {"link_j_per_bit": 1, "compute_j": 100}}
    found = analyse(one_hot(tmp_path, 2, 3, inferences=600, **keys))
    assert found.estimate("", "energy_j").value == pytest.approx(2 * 3 * 108)
    assert (found.costs["sent_bits"], found.costs["power"]) == (48, pytest.approx(2))


def test_the_confusion_matrix_is_counted_and_shown(tmp_path):
    labels, decisions = np.array([0, 0, 0, 1, 2, 2]), np.array([0, 1, 1, 1, 0, 2])
    scenario = recorded(tmp_path, np.eye(3)[decisions], labels, "classification", 600, trials=2)
    found = analyse(scenario)
    assert (found.confusion["native"] / 200).tolist() == [[1, 2, 0, 0], [0, 1, 0, 0], [1, 0, 1, 0]]
    assert found.estimate("native", "balanced_error").value == pytest.approx((2 / 3 + 1 / 2) / 3)
    assert found.trivial_error == 0.5
    report = noisyvote.run(scenario, out=tmp_path / "out", workers=1).report
    assert "confusion matrix of native" in report.read_text(encoding="utf-8")


def test_injection_equals_flipping_each_bit_by_hand():
    scenario = iris(memory={"bits": 6}, combiners=["native", "median", "majority", "oracle"])
    bits = noisyvote.inject(scenario, workers=1).bits.set_index(["combiner", "node", "word", "bit"]).sort_index()
    (point,) = load(scenario).points
    hardware = prepare(point.scenario, train(point.scenario, 0), 0).hardware
    intact = np.array([image.outputs(hardware.inputs) for image in hardware.images]).reshape(3, 3, -1)
    rules = {
        "native": lambda words: words.sum(axis=1),
        "median": lambda words: np.median(words, axis=1),
        "majority": lambda words: (words == words.max(axis=0)).sum(axis=1),
    }
    for node in range(3):
        stored = [
            (k, image, word)
            for k, image in enumerate(hardware.images[node::3])
            for word in range(len(image.program.words))
        ]
        for number, (k, image, word) in enumerate(stored):
            for bit in image.stored_bits:
                damaged, words = image.words.copy(), intact.copy()
                damaged[word] ^= np.uint64(1 << bit)
                words[k, node] = image.outputs(hardware.inputs, damaged)
                for kind, rule in rules.items():
                    silent = (rule(words).argmax(axis=0) != rule(intact).argmax(axis=0)) & ~np.isnan(words[k, node])
                    assert bits.silent[kind, node, number, bit] == pytest.approx(silent.mean())
    assert bits.silent["native"].max() > 0.2


def test_upsets_have_the_silent_share_that_injection_gives():
    upsets = {"memory": {"bits": 8, "scrub_every_s": 0.01}, "faults": [{"kind": "upset", "rate_per_bit_s": 0.1}]}
    fit = noisyvote.inject(iris(**upsets), workers=1).fit.query("protection == 'none' and metric == 'silent'")
    for run in ({"trials": 8, "inferences": 40_000}, {"trials": 1, "inferences": 100_000, "sampling": "importance"}):
        value, low, high = analyse(iris(**upsets, run=run)).estimate("native", "silent")
        assert value == pytest.approx(fit.value.item(), abs=high - low)
        assert high - low < 0.6 * value


@pytest.mark.parametrize("kind", PROGRAMS)
def test_a_device_gives_the_software_nodes_results(kind):
    require(*PROGRAMS[kind])
    upsets = {"memory": {"bits": 8, "scrub_every_s": 0.05}, "faults": [{"kind": "upset", "rate_per_bit_s": 0.1}]}
    scenario = iris(**upsets, run={"trials": 1, "inferences": 300})
    software, on_device = (analyse(scenario | keys) for keys in ({}, {"devices": [{"kind": kind, "nodes": [0, 2]}]}))
    assert (on_device.confusion["native"] == software.confusion["native"]).all()
    assert on_device.estimate("native", "detected") == software.estimate("native", "detected")
    assert on_device.counts[f"devices.{kind}.served"] >= 300
    assert on_device.counts["nodes.flagged"] > 0


def test_a_clocked_device_takes_the_time_of_all_of_a_nodes_images():
    require(*PROGRAMS["verilator"])
    scenario = iris(memory={}, devices=[{"kind": "verilator", "clock_hz": 1e6}], run={"trials": 1, "inferences": 150})
    (point,) = load(scenario).points
    prepared = prepare(point.scenario, train(point.scenario, 0), 0)
    with hosted(point.scenario.devices, prepared.hardware) as hosts:
        by_node = np.sum([[hosts.compute_ticks[3 * k + node] for node in range(3)] for k in range(3)], axis=0)
    beside_walks_s = Circuit(built_designs(prepared.design)[0]).other_clocks / 1e6  # the coder's and the combiner's
    assert analyse(scenario).first.latency.most == pytest.approx(by_node.max() / 1e9 + beside_walks_s)


@pytest.mark.parametrize(("order", "lost"), [("replay", 0.3), ("resample", 1 - 0.9**3)])
def test_an_inference_takes_a_row_of_a_capture_for_each_word(order, lost, tmp_path):
    (file := tmp_path / "capture.csv").write_text("error\n" + "0.1\n" * 5 + "nan\n" + "0.1\n" * 4)
    scenario = one_hot(tmp_path, 1, 3, channels=[{"kind": "measured", "file": str(file), "order": order}])
    assert figure(scenario, "unanswered").value == rate(lost)


def test_a_trace_shows_each_word(tmp_path):
    scenario = one_hot(tmp_path, 2, 3, faults=[{"kind": "stuck_at", "nodes": [1], "value": 7}])
    (file := tmp_path / "scenario.yaml").write_text(json.dumps(scenario))
    lines = [line.split() for line in command("trace", file, "--inference", 2).out.splitlines()]
    assert ["0", "2", "1", "1", "1", "1"] in lines
    assert ["1", "0", "1", "0", "0", "7*"] in lines
    assert ["native", "2"] in lines


def test_the_estimator_decides_as_its_library_and_errs_as_theory_says():
    features, labels = load_iris(return_X_y=True)
    names, model = np.array(["c", "a", "b"])[labels], GradientBoostingClassifier(n_estimators=4, random_state=0)
    fitted = RobustEnsembleClassifier(model, combiner="native").fit(features[:, :2], names)
    assert (fitted.predict(features[:, :2]) == model.fit(features[:, :2], names).predict(features[:, :2])).all()
    words = np.tile(np.eye(3)[labels], 2)
    noisy = RobustEnsembleClassifier("recorded", noise=0.5, random_state=0).fit(words, labels)
    assert 1 - noisy.score(words, labels) == rate(symbol_error(3, 2), 20_000)
    assert (noisy.node_outputs(words) == words).all()


def test_a_flagged_word_takes_the_nodes_other_words():
    memory = {"bits": 8, "protection": "parity", "scrub_every_s": 0.01}
    scenario = iris(memory=memory, faults=[{"kind": "upset", "rate_per_bit_s": 0.05}])
    found = analyse(scenario | {"ensemble": scenario["ensemble"] | {"nodes": 1}})
    assert found.estimate("native", "unanswered").value == found.estimate("native", "detected").value > 0


SHARED = (0.01 * (0.5 * np.eye(3) + 0.5)).tolist()
RARE = {
    "noise": ({"channels": [awgn(0.03)]}, symbol_error(4, 10)),
    "correlated noise": ({"channels": [{"kind": "awgn", "covariance": SHARED}]}, symbol_error(4, 3 / 0.06**0.5)),
    "noise and erasures": (
        {"channels": [awgn(0.03), erasure(1e-4)]},
        1e-12 + sum(binom.pmf(k, 3, 1 - 1e-4) * symbol_error(4, (k / 0.03) ** 0.5) for k in (1, 2, 3)),
    ),
    # One impulse on the true class's word, or on one of the three others, must bridge a lead of 3.
    "impulses": ({"channels": [{"kind": "impulsive", "rate": 1e-9, "variance": 4}]}, 3 * 4e-9 * norm.sf(1.5)),
    # The sign bit takes the true class's word from 1 to -7, and the next one another class's from 0 to 4.
    "flips": (
        {"format": {"kind": "fixed", "bits": 4, "fraction_bits": 0}, "faults": [{"kind": "bit_flip", "rate": 1e-9}]},
        3 * 4e-9,
    ),
}


@pytest.mark.parametrize("case", RARE)
def test_importance_sampling_covers_the_closed_form(case, tmp_path):
    keys, truth = RARE[case]
    scenario = one_hot(tmp_path, 3, 4, **keys) | {"run": {"trials": 1, "inferences": 40_000, "sampling": "importance"}}
    found = [analyse(scenario | {"seed": seed}) for seed in range(6)]
    values, lows, highs = np.array([finding.estimate("native", "error") for finding in found]).T / truth
    assert np.count_nonzero((lows > 1) | (highs < 1)) <= 1
    assert abs(values.mean() - 1) < (highs - lows).mean() / 6**0.5
    assert highs.max() < 1.3
    assert found[0].estimate("native", "balanced_error").value == pytest.approx(values[0] * truth)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"requirements": [{"metric": "false_negative_rate", "at_most": 0.1}]}, "false_negative_rate takes two"),
        ({"combiners": ["median"], "channels": [awgn(1)], "run": {"sampling": "importance"}}, "median takes two"),
    ],
)
def test_what_needs_two_classes_is_refused_by_name(keys, named):
    with pytest.raises(noisyvote.InputError, match=named):
        noisyvote.run(iris(**keys))


def test_a_node_that_is_stuck_at_one_value_votes_for_every_class():
    """Its words tie, though each is held as a deviation from another nominal word. So the sound node decides."""
    words = np.random.default_rng(0).uniform(-2, 2, (300, 3))
    table = pd.DataFrame(np.hstack([words, words])).add_prefix("x").assign(y=words.argmax(axis=1))
    scenario = {
        "data": {"table": table, "target": "y", "task": "classification"},
        "ensemble": {"kind": "recorded"},
        "faults": [{"kind": "stuck_at", "nodes": [1], "value": 0.001}],
        "combiners": ["majority"],
        "run": {"trials": 1, "inferences": 60},
    }
    assert figure(noisyvote.run(scenario, workers=1), "error").value == 0
