"""The planner's figure for rare wrong decisions: against simulation, its own differences, and trying every set."""

from itertools import combinations

import numpy as np
import pytest

from noisyvote.allocation.surviving import Objectives
from noisyvote.allocation.tails import TailNetwork
from noisyvote.planning.fitting import evidence_before_links
from noisyvote.planning.preparation import train
from noisyvote.scenario.loading.study import load
from support.scenarios import recorded
from support.trials import prepare_trial, run_one_trial

DIGITAL = {"kind": "digital", "ebn0_db": [6, 3, 0] * 3}
LINKS = {
    "signs": {"format": "sign", "channels": ["fading", DIGITAL]},
    "no fades": {"format": {"kind": "fixed", "bits": 6}, "channels": [DIGITAL]},
    "parity": {"format": {"kind": "fixed", "bits": 4}, "channels": ["fading", DIGITAL | {"code": "parity"}]},
    "erasures": {"format": "sign", "channels": [DIGITAL, {"kind": "erasure", "rate": 0.2}]},
}


def planned(folder, size, keys):
    """A scenario of sensors that vote, its gains, and the network that judges them."""
    rng = np.random.default_rng(0)
    alarms, gains = rng.choice([-1, 1], 400), rng.uniform(1.1, 1.4, size)
    votes = alarms[:, None] + rng.normal(size=(400, size)) * np.linspace(0.2, 0.6, size)
    keys = keys | {"combiners": ["lmmse"], "gains": {"kind": "given", "values": gains.tolist()}}
    scenario = recorded(folder, votes, alarms, "classification", 400_000, **keys)
    scenario["run"]["paired_inferences"] = 0
    hardware = prepare_trial(scenario).hardware
    evidence = evidence_before_links(train(load(scenario).points[0].scenario, 0), hardware)
    network = Objectives(evidence, hardware.link_model(), gains).near(gains, 2)
    assert isinstance(network, TailNetwork)
    return scenario, gains, network


@pytest.mark.parametrize("links", LINKS)
def test_the_mismatch_is_within_a_factor_of_two_of_the_simulated_one(tmp_path, links):
    scenario, gains, network = planned(tmp_path, 9, LINKS[links])
    sets, costs, _ = network.worst(gains, 2)
    sums = run_one_trial(scenario | {"faults": [{"kind": "crash", "nodes": sets[0].tolist()}]}).scores[0].sums
    assert 0.5 < network.loss.loss(costs[0]) / sums["mismatch"].mean < 2


@pytest.mark.parametrize("links", LINKS)
def test_the_slopes_are_those_of_the_costs(tmp_path, links):
    _, gains, network = planned(tmp_path, 9, LINKS[links])
    sets, step = np.array([[0, 3], [1, 8]]), 1e-4
    up, down = (
        np.array([network.at(own).costs(sets) for own in gains * np.exp(way * step / 2 * np.eye(9))]) for way in (1, -1)
    )
    differences = (up - down).T / (2 * step)
    assert network.at(gains).slopes(sets) == pytest.approx(differences, abs=0.01 * np.abs(differences).max())


def test_screening_finds_the_worst_of_many_sets_and_says_that_it_screened(tmp_path):
    _, gains, network = planned(tmp_path, 16, {"format": "sign", "channels": [DIGITAL | {"ebn0_db": [3, 0] * 8}]})
    found, every = network.worst(gains, 3), np.array([*combinations(range(16), 3)])
    assert not found.is_exhaustive
    assert found.harms[0] == pytest.approx(network.at(gains).costs(every).max())
