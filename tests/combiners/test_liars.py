"""What lying nodes send, and how the guard fares against them on fading links."""

import numpy as np
import pytest

import noisyvote
from noisyvote_hw.errors import InputError
from support.scenarios import figure, one_hot, recorded, trees
from support.trials import received, run_one_trial

RNG = np.random.default_rng(3)
TARGETS = RNG.normal(5, 1, 400)
WORDS = TARGETS[:, None] + RNG.normal(0, 0.3, (400, 9))
MIRRORED = (2 * WORDS.mean(axis=0) - WORDS).T[:2]
FADING = ["fading", {"kind": "awgn", "variance": 0.05}]


@pytest.mark.parametrize(
    ("keys", "lies"),
    [
        ({}, MIRRORED),
        ({"mode": "collude"}, MIRRORED.mean(axis=0)),
        ({"mode": "push", "towards": 0}, WORDS.min(axis=0)[:2, None]),
        ({"mode": "push", "towards": 1}, WORDS.max(axis=0)[:2, None]),
    ],
)
def test_what_liars_send(tmp_path, keys, lies):
    scenario = recorded(
        tmp_path, WORDS, TARGETS, "regression", 400, faults=[{"kind": "lying", "nodes": [0, 1], **keys}]
    )
    expected = WORDS.T.copy()
    expected[:2] = lies
    np.testing.assert_allclose(received(scenario), expected, atol=1e-5)
    found = figure(scenario, "mse")
    assert [found.value, found.theory] == pytest.approx([np.mean((expected.mean(axis=0) - TARGETS) ** 2)] * 2, rel=1e-4)


def test_liars_can_push_one_of_many_classes(tmp_path):
    liars = {"kind": "lying", "nodes": [0, 1], "mode": "push", "towards": 2}
    done = noisyvote.run(one_hot(tmp_path, 3, 3, inferences=6, faults=[liars]), workers=1)
    assert set(done.predictions().prediction.astype(float)) == {2}
    with pytest.raises(InputError, match="between 0 and 2"):
        noisyvote.run(one_hot(tmp_path, 3, 3, faults=[liars | {"towards": 3}]), workers=1)


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "lying"},
        {"kind": "lying", "mode": "collude"},
        {"kind": "lying", "mode": "push", "towards": 1},
        {"kind": "stuck_at", "value": 5},
        {"kind": "stuck_at", "value": 1e6},
    ],
)
def test_the_guard_comes_near_lmmse_without_the_liars(tmp_path, fault):
    def run(fault):
        keys = {"faults": [fault | {"nodes": [0, 1]}], "channels": FADING, "combiners": ["guarded", "oracle", "lmmse"]}
        done = noisyvote.run(recorded(tmp_path, WORDS, TARGETS, "regression", 20_000, **keys), workers=1)
        return [figure(done, "mse", name).value for name in keys["combiners"]]

    (guarded, oracle, unguarded), (false_alarms, _, dead) = run(fault), run({"kind": "crash"})
    assert oracle == pytest.approx(dead, rel=0.01)
    assert oracle <= guarded < 1.2 * dead < unguarded
    assert false_alarms < 1.02 * dead


def test_a_node_that_stops_lying_is_let_back_in(tmp_path):
    keys = {"faults": [{"kind": "lying", "nodes": [0], "end_s": 2}], "channels": FADING, "combiners": ["guarded"]}
    done = noisyvote.run(one_hot(tmp_path, 7, 3, inferences=10_000, **keys), workers=1)
    assert figure(done, "caught").value > 0.98
    assert figure(done, "false_alarms").value < 0.002


def test_among_many_classes_on_steady_links_it_beats_a_vote():
    keys = {"data": {"name": "digits"}, "channels": FADING[1:], "combiners": ["guarded", "majority"]}
    scenario = trees(7, 3600, faults=[{"kind": "lying", "nodes": [0, 1]}], **keys)
    scenario["ensemble"]["max_depth"] = 8
    done = noisyvote.run(scenario, workers=1)
    assert figure(done, "error", "guarded").value < figure(done, "error", "majority").value


def test_on_fading_links_the_guard_repeats_whatever_the_window():
    scenario = trees(5, faults=[{"kind": "lying", "nodes": [1], "onset_s": 1}], channels=FADING, combiners=["guarded"])
    assert run_one_trial(scenario) == run_one_trial(scenario | {"run": scenario["run"] | {"window": 1024}})


def test_no_verdict_on_fit_passes_over_a_liar():
    faults = [{"kind": "upset", "fit_per_mbit": 1}, {"kind": "lying", "nodes": [0]}]
    requirements = [{"metric": "fit_silent", "at_most": 1e6, "over": "rows"}]
    done = noisyvote.run(
        trees(3, 200, faults=faults, memory={"bits": 4, "scrub_every_s": 1}, requirements=requirements), workers=1
    )
    assert done.requirements.verdict.tolist() == ["undecided"]
    assert "lying" in done.requirements.reason[0]
