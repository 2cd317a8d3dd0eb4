"""Designs whose true FIT lies just beyond the limit must not pass, and most of their twins well within it must.

The truth comes from a plain walk of each flipped image over a whole population of rows, of which a run sees a sample.
"""

from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor

from noisyvote.injection.rates.timing import exposure
from support.injections import FIT_S, injected, judged_fit, on_rows
from support.trials import prepare_trial

POPULATION, RATE, TOLERANCE = 12_000, 1e-13, 1.0137
MODELS = {
    "forest": (RandomForestClassifier(5, max_depth=3, random_state=0), None, "native"),
    "boosted": (
        GradientBoostingClassifier(n_estimators=6, max_depth=2, learning_rate=0.5, random_state=0),
        2,
        "native",
    ),
    "median": (RandomForestRegressor(5, max_depth=3, random_state=0), None, "median"),
}


@cache
def population(name):
    model, nodes, combiner = MODELS[name]
    if name == "median":
        features, targets = make_friedman1(POPULATION + 500, 5, random_state=0)
    else:
        features, targets = make_classification(POPULATION + 500, 6, n_informative=4, class_sep=2, random_state=0)
    ensemble = {"kind": "imported", "model": model.fit(features[:500], targets[:500]), "nodes": nodes}
    return features[500:], targets[500:], {"ensemble": ensemble, "combiners": [combiner]}


def design(name, rows, scrub_s, protection="none"):
    features, targets, keys = population(name)
    keys = keys | {"memory": {"bits": 6, "scrub_every_s": scrub_s, "protection": protection}}
    keys |= {"faults": [{"kind": "upset", "rate_per_bit_s": RATE}], "run": {"tolerance": TOLERANCE}}
    return on_rows(features[rows], targets[rows], "regression" if name == "median" else "classification", **keys)


@cache
def true_shares(name):
    """The shares of the population that each single flip changes silently and flags, and that read each word."""
    hardware, silent, flagged, read = prepare_trial(design(name, slice(None), 1)).hardware, [], [], []
    intact = np.median(hardware.outputs, axis=0) if name == "median" else hardware.outputs.sum(axis=0) < 0
    for node, image in enumerate(hardware.images):
        for word, reading in enumerate(image.reads(hardware.inputs)):
            outputs, inputs = hardware.outputs[:, reading], hardware.inputs[reading]
            read.append(reading.mean())
            for bit in image.stored_bits:
                stored = image.words.copy()
                stored[word] ^= np.uint64(1 << bit)
                outputs[node] = image.outputs(inputs, stored)
                if name == "median":
                    differs = np.abs(np.sort(outputs, axis=0)[2] - intact[reading]) > TOLERANCE
                else:
                    differs = (outputs.sum(axis=0) < 0) != intact[reading]
                silent.append(np.sum(differs & ~np.isnan(outputs[node])) / POPULATION)
                flagged.append(np.isnan(outputs[node]).sum() / POPULATION)
    widths = np.concatenate([np.full(len(image.program.words), len(image.stored_bits)) for image in hardware.images])
    return np.array(silent), np.array(flagged), np.array(read), widths


def after_two(shares, inferences):
    """The exposure from the later of two strikes in a scrub period, by quadrature over the time that is left."""
    left = np.linspace(0, 1, 401)[:-1] + 1 / 800
    whole, rest = np.divmod(left * inferences, 1)
    return (1 - (1 - shares[:, None]) ** whole * (1 - shares[:, None] * rest)) @ (2 * (1 - left)) / len(left)


@cache
def true_fit(name, scrub_s, protection, metric):
    silent, flagged, read, widths = true_shares(name)
    shares, inferences = silent if metric == "fit_silent" else flagged, 1000 * scrub_s
    per_s = {
        "none": RATE * exposure(shares, inferences).sum(),
        "tmr": 3 * RATE**2 * scrub_s * after_two(shares, inferences).sum(),
        "parity": RATE * exposure(read, inferences) @ (widths + 1),
        "secded": RATE**2 * scrub_s * after_two(read, inferences) @ ((widths + 7) * (widths + 6) / 2),
    }
    return FIT_S * per_s[protection]


def sample(rows, seed):
    return np.random.default_rng(seed).integers(POPULATION, size=rows)


def passes(found, metric, limit):
    return judged_fit(*found, metric=metric, at_most=limit).verdict == "passes"


CASES = [
    ("none", ("fit_silent", "fit_detected")),
    ("tmr", ("fit_silent",)),
    ("secded", ("fit_detected",)),
    ("parity", ("fit_detected",)),
]


def outcomes(name, rows, scrubs_s, seeds, factor):
    """Whether each design passes a limit of `factor` times its true FIT."""
    for seed in range(seeds):
        protection, metrics = CASES[seed % 2 and 1 + seed // 2 % 3]
        scenarios = [design(name, sample(rows, seed), scrub_s, protection) for scrub_s in scrubs_s]
        for scrub_s, found in zip(scrubs_s, injected(*scenarios), strict=True):
            yield from (passes(found, each, factor * true_fit(name, scrub_s, protection, each)) for each in metrics)


@pytest.mark.parametrize("name", MODELS)
def test_a_design_just_beyond_its_limit_seldom_passes(name):
    passed = [each for rows in (40, 600) for each in outcomes(name, rows, (0.003, 0.5, 3600), 6, 0.995)]
    assert len(passed) > 50
    assert np.mean(passed) <= 1 / 20


@pytest.mark.parametrize("name", MODELS)
def test_a_design_well_within_its_limit_passes_on_enough_rows(name):
    assert np.mean(list(outcomes(name, 4000, (0.003, 0.1), 6, 1.5))) > 0.9


@pytest.mark.parametrize("name", MODELS)
def test_the_rates_per_read_cover_the_truth(name):
    per_read, missed = FIT_S * RATE * true_shares(name)[0].sum(), 0
    for seed in range(10):
        ((_, injection),) = injected(design(name, sample(60, seed), 2))
        rates = injection.protections["none"].rates
        missed += rates.fit_per_read[0][2] < per_read or rates.silent_share[0][2] < per_read / FIT_S
    assert missed == 0


def test_the_rows_that_a_verdict_asks_for_decide_it():
    limit = 1.5 * true_fit("forest", 0.1, "none", "fit_silent")
    (few,) = injected(design("forest", sample(150, 0), 0.1))
    reason = judged_fit(*few, at_most=limit).reason
    asked = int(str(reason).split("about ")[1].split(" rows")[0].replace(",", ""))
    assert not passes(few, "fit_silent", limit)
    assert passes(injected(design("forest", sample(asked, 1), 0.1))[0], "fit_silent", limit)
    assert not passes(injected(design("forest", sample(asked // 16, 1), 0.1))[0], "fit_silent", limit)
