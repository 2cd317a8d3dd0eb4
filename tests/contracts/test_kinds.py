"""What every kind of fault, channel, format, delay and combiner must do. A new kind needs an example here."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier

import noisyvote
from noisyvote.combiners.base import Combiner
from noisyvote.models.base import EnsembleKind
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.formats.base import Format
from noisyvote_hw.timing.delays import Delay
from support.chance import assert_mean, assert_share
from support.scenarios import recorded, stumps, trees
from support.trials import prepare_trial, received, run_one_trial

WORD, NOISE = {"format": {"kind": "fixed", "bits": 8}}, {"kind": "awgn", "variance": 4, "label": "noise"}
FAMILIES = {"faults": Fault, "channels": Channel, "format": Format, "timing": Delay}


@dataclass
class Example:
    """The kind's keys at a usual strength, and what changes at no strength and at full strength."""

    usual: dict
    none: dict | None  # None if it has no such strength
    full: dict
    needs: dict = field(default_factory=dict)


def delay(**keys):
    return Example({"mean_s": 1e-3, **keys}, {"mean_s": 0}, {"mean_s": 10})


EXAMPLES = {
    ("faults", "bit_flip"): Example({"rate": 0.02}, {"rate": 0}, {"rate": 1}, WORD),
    ("faults", "crash"): Example({"mean_up_s": 0.05, "mean_down_s": 0.02}, {"mean_up_s": 1e12}, {"mean_down_s": 1e6}),
    ("faults", "drift"): Example(
        {"offset_per_s": 1, "walk_per_root_s": 1}, {"offset_per_s": 0, "walk_per_root_s": 0}, {"offset_per_s": 1e3}
    ),
    ("faults", "lying"): Example({"nodes": [1, 2], "mode": "collude"}, {"onset_s": 1e6}, {"nodes": None}),
    ("faults", "stuck_at"): Example({"value": 1, "nodes": [1]}, {"onset_s": 1e6}, {"value": 1e3, "nodes": None}),
    ("faults", "stuck_bit"): Example({"bit": 5, "level": 1}, {"onset_s": 1e6}, {"bit": 7}, WORD),
    ("faults", "upset"): Example(
        {"rate_per_bit_s": 0.01}, {"rate_per_bit_s": 0}, {"rate_per_bit_s": 0.3}, {"memory": {"scrub_every_s": 1}}
    ),
    ("channels", "awgn"): Example({"variance": 2}, {"variance": 0}, {"variance": 1e6}),
    ("channels", "burst"): Example({"enter": 0.1, "leave": 0.3}, {"enter": 0}, {"enter": 1, "leave": 0}),
    ("channels", "digital"): Example({"ebn0_db": 3, "code": "hamming"}, {"ebn0_db": 40}, {"ebn0_db": -30}, WORD),
    ("channels", "erasure"): Example({"rate": 0.02}, {"rate": 0}, {"rate": 1}),
    ("channels", "fading"): Example({"block": 7, "outage_db": -10}, {"outage_db": -200}, {"outage_db": 20}),
    ("channels", "impulsive"): Example({"rate": 0.1, "variance": 9}, {"rate": 0}, {"rate": 1, "variance": 1e6}),
    ("channels", "measured"): Example(
        {"file": "errors.csv", "order": "resample"}, {"file": "zeros.csv"}, {"scale": 1e3}
    ),
    ("channels", "over_the_air"): Example(
        {"variance": 0.1, "power": 1}, None, {"variance": 1e6}, {"combiners": ["native"]}
    ),
    ("channels", "path_loss"): Example(
        {"loss_db": [3, 0, 6, 9]}, {"loss_db": 0}, {"loss_db": 80}, {"channels": [NOISE]}
    ),
    ("format", "fixed"): Example({"bits": 6}, {"bits": 32}, {"bits": 1, "fraction_bits": -20}),
    ("format", "float"): Example({"mantissa_bits": 3}, {"mantissa_bits": 23}, {"exponent_bits": 2, "mantissa_bits": 1}),
    ("format", "sign"): Example({}, None, {"range": "shared"}),
    ("timing", "constant"): delay(),
    ("timing", "exponential"): delay(),
    ("timing", "lognormal"): delay(sigma=0.5),
    ("timing", "uniform"): delay(jitter=0.8),
}
COMBINERS = {
    "classification": ["unweighted", "reweighted", "majority"],
    "regression": ["bem", "gem", "lr", "robust_bem", "robust_gem", "robust_lr", "robust_mae"],
    "both": ["native", "given", "median", "trimmed_mean", "guarded", "oracle", "lmmse"],
}
ENSEMBLES = ["real_adaboost", "bagging", "gradient_boosting", "imported", "recorded", "network"]

every_kind = pytest.mark.parametrize(("family", "kind"), EXAMPLES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "errors.csv").write_text("error\n0.5\n-2\nNA\n3.25\n0\n")
    (tmp_path / "zeros.csv").write_text("error\n0\n0\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def with_kind(scenario, family, kind, strength="usual"):
    example = EXAMPLES[family, kind]
    item = {"kind": kind, **example.usual, **getattr(example, strength)}
    section = item if family == "format" else {"link": item, "deadline_s": 1.5e-3} if family == "timing" else [item]
    if family == "channels":
        section = [*section, *example.needs.get(family, [])]
    return scenario | example.needs | {family: section}


@cache
def forest():
    split = prepare_trial(stumps()).model.split.training
    return RandomForestClassifier(4, max_depth=3, random_state=1).fit(split.features, split.targets > 0)


def of_kind(ensemble, folder):
    if ensemble == "recorded":
        outputs = np.random.default_rng(1).normal(size=(200, 4))
        return recorded(folder, outputs, outputs.mean(axis=1), "regression", 2000)
    if ensemble in ("real_adaboost", "imported"):
        own = {"kind": "imported", "model": forest()} if ensemble == "imported" else {"kind": ensemble, "size": 4}
        return stumps(inferences=2000, ensemble=own, combiners=["native"])
    shape = {"hidden": [3], "epochs": 20} if ensemble == "network" else {"max_depth": 3}
    return trees(inferences=2000, ensemble={"kind": ensemble, "size": 4, **shape}, combiners=["native"])


def test_every_kind_has_an_example():
    assert set(EXAMPLES) == {(family, kind) for family, base in FAMILIES.items() for kind in base.kinds()}
    assert {kind for kinds in COMBINERS.values() for kind in kinds} == set(Combiner.kinds())
    assert set(ENSEMBLES) == set(EnsembleKind.kinds())


@every_kind
@pytest.mark.parametrize("arrivals", ["periodic", "poisson"])
def test_a_trial_repeats_whatever_the_window(family, kind, arrivals):
    scenario = with_kind(trees(inferences=10_000, combiners=["bem", "lr", "median"]), family, kind)
    scenario["timing"] = scenario.get("timing", {}) | {"arrivals": arrivals}
    first = run_one_trial(scenario)
    assert run_one_trial(scenario) == first
    assert run_one_trial(scenario | {"run": scenario["run"] | {"window": 1024}}) == first


@pytest.mark.parametrize(("family", "kind"), [key for key, example in EXAMPLES.items() if example.none is not None])
def test_no_strength_has_no_effect(family, kind):
    bare = trees(inferences=1000) | EXAMPLES[family, kind].needs
    words, expected = received(with_kind(bare, family, kind, "none")), received(bare)
    np.testing.assert_allclose(words, expected, rtol=1e-7 * (family == "format"), equal_nan=False)


@every_kind
@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_full_strength_shows_or_is_refused(family, kind, ensemble, folder):
    bare = of_kind(ensemble, folder)
    if (kind, ensemble) == ("upset", "recorded"):
        with pytest.raises(InputError, match="no memory to upset"):
            run_one_trial(with_kind(bare, family, kind, "full"))
        return
    if family == "format":
        assert not np.allclose(received(with_kind(bare, family, kind, "full")), received(bare), rtol=0.1)
        return
    hit, sound = (
        run_one_trial(with_kind(bare, family, kind, "full")),
        run_one_trial(bare | EXAMPLES[family, kind].needs),
    )
    metric = "mse" if "mse" in sound.scores[0].sums else "mismatch"
    assert hit.scores[0].sums[metric].mean > 1.01 * sound.scores[0].sums[metric].mean + 1e-3
    assert hit.counts["deadline.injected" if family == "timing" else f"{family}.{kind}.injected"] > 0


@every_kind
def test_the_declared_law_is_the_measured_one(family, kind):
    """On words far enough apart to be independent. A kind may declare that it has no law."""
    apart = 200 if kind in ("crash", "burst", "fading") else 1
    scenario = trees(inferences=max(2000 * apart, 50_000), gains={"kind": "given", "values": [1, 2, 0.5, 1]})
    scenario = with_kind(scenario | ({"gains": "uniform"} if kind == "over_the_air" else {}), family, kind)
    distribution, words = prepare_trial(scenario).hardware.distribution(), received(scenario)
    assert bool(distribution.values_intractable) == (kind in ("drift", "upset"))
    assert bool(distribution.erasures_intractable) == (kind == "upset")
    rows = np.arange(0, words.shape[1], apart) % distribution.mean.shape[1]
    for node, own in enumerate(words[:, ::apart]):
        lost = np.isnan(own)
        if not distribution.erasures_intractable:
            assert_share(lost, 1 - np.prod([1 - chance for nodes, chance in distribution.erasures if node in nodes]))
        if distribution.values_intractable:
            continue
        errors, variances = (
            (own - distribution.mean[node, rows])[~lost],
            distribution.variance[node, rows] + distribution.gaussian[node, node],
        )
        if variances.any():
            assert_mean(errors, 0)
            assert_mean(np.square(errors) - variances[~lost], 0)
        else:
            assert np.abs(errors).max() < 1e-4


def combining(task, kind, **keys):
    combiner = {"kind": kind, "weights": [0.1, 0.2, 0.3, 0.4]} if kind == "given" else kind
    return (stumps if task == "classification" else trees)(size=4, combiners=[combiner], **keys)


every_combiner = pytest.mark.parametrize(
    ("task", "kind"),
    [(task, kind) for task in ("classification", "regression") for kind in COMBINERS[task] + COMBINERS["both"]],
)


@every_combiner
def test_a_combiner_repeats_whatever_the_window(task, kind):
    faults = [{"kind": "stuck_at", "nodes": [1], "value": 500, "onset_s": 1.5, "end_s": 3}]
    scenario = combining(task, kind, faults=faults, channels=[NOISE, {"kind": "erasure", "rate": 2e-4}])
    first = run_one_trial(scenario)
    assert run_one_trial(scenario) == first
    assert run_one_trial(scenario | {"run": scenario["run"] | {"window": 1024}}) == first


@every_combiner
def test_a_combiner_answers_from_one_word_and_not_from_none(task, kind):
    for nodes, unanswered in (([0, 1, 3], 0), (None, 1)):
        result = run_one_trial(combining(task, kind, inferences=1, faults=[{"kind": "crash", "nodes": nodes}]))
        assert result.scores[0].sums["unanswered"].mean == unanswered


def test_the_seed_alone_sets_the_results():
    scenario = with_kind(trees(trials=2), "faults", "crash") | {"channels": [NOISE]}
    first, again, other = (noisyvote.run(scenario | {"seed": seed}, workers=1).results for seed in (1, 1, 2))
    assert_frame_equal(first, again, check_exact=True)
    assert first.value[0] != other.value[0]


def test_adding_a_fault_disturbs_no_other_draws():
    noisy = trees(channels=[NOISE])
    faulty = received(noisy | {"faults": [{"kind": "crash", "nodes": [0], "mean_up_s": 1, "mean_down_s": 1}]})
    np.testing.assert_array_equal(faulty[1:], received(noisy)[1:])
