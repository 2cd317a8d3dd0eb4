"""The netlist on a scenario's own images and rows, and its sums on their way through the combiners."""

import numpy as np
import pytest

from noisyvote.injection.logic.injector import LogicInjector
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.netlist.simulator import Target
from noisyvote_hw.netlist.workload import Workload
from support.injections import on_rows
from support.tools import NETLIST_PROGRAMS, require

ROWS = 24
FEATURES = np.random.default_rng(0).normal(size=(ROWS, 3))
TARGETS = {"regression": FEATURES.sum(axis=1), "binary": FEATURES.sum(axis=1) > 0, "many": FEATURES.argmax(axis=1)}


def prepared(task, **keys):
    require(*NETLIST_PROGRAMS)
    given = {
        "ensemble": {"kind": "bagging", "size": 3, "max_depth": 2},
        "memory": {"bits": 10},
        "combiners": ["native"],
        "sites": [{"kind": "rtl", "fit_per_mbit": 1}],
    }
    problem = "regression" if task == "regression" else "classification"
    (point,) = load(on_rows(FEATURES, TARGETS[task], problem, **given | keys)).points
    return prepare(point.scenario, train(point.scenario, 0), 0)


def observed(trial, number, monkeypatch):
    """One part's upsets, and what the host saw of each."""
    seen, observe = [], Workload.observe
    monkeypatch.setattr(Workload, "observe", lambda *given: seen.extend(observe(*given)) or seen)
    return LogicInjector(trial).part(number), seen


@pytest.mark.parametrize("task", TARGETS)
def test_an_upset_is_silent_where_the_mean_of_the_live_nodes_gives_another_result(task, monkeypatch):
    """The nodes differ in their protection, so they run in two loads."""
    keys = {"memory": {"bits": 10, "protection": ["tmr", "parity", "none"]}, "run": {"tolerance": 0.3}}
    keys |= {
        "gains": {"kind": "given", "values": [1, 0, 1]},
        "combiners": [{"kind": "given", "weights": [0.7, 0, 0.3]}],
    }
    trial = prepared(task, **keys)
    images = np.reshape(trial.hardware.images, (-1, 3))[:, [0, 2]]
    steps = np.array([image.program.step for image in images.flat])[:, None]
    exact = trial.hardware.outputs.reshape(3, len(images), ROWS)[[0, 2]].swapaxes(0, 1)

    def scores(sums):
        return np.einsum("n,knr->kr", [0.7, 0.3], (sums * steps).reshape(exact.shape))

    def differs(new, old):
        if task == "regression":
            return abs(new - old)[0] > 0.3
        return new.argmax(axis=0) != old.argmax(axis=0) if task == "many" else ((new < 0) != (old < 0))[0]

    part, seen = observed(trial, Target.RAM, monkeypatch)
    sound = min((each.sums[0] for each in seen), key=lambda sums: sum((sums != each.sums[0]).any() for each in seen))
    assert np.allclose(np.sort((sound * steps).reshape(exact.shape)), np.sort(exact))
    due = [
        max((differs(scores(sums), scores(sound)) & ~flags).mean() for sums, flags in zip(*each[:2], strict=True))
        for each in seen
    ]
    assert [upset.silent[0] for upset in part.upsets] == pytest.approx(due)
    assert part.subject.loads == 2
    assert 0 < np.count_nonzero(due) < sum(upset.moves_sums for upset in part.upsets)


def test_the_combiner_decides_what_is_silent():
    """An upset in the table of nodes spoils one node's words, which a median of three or an oracle mostly hides."""
    combiners = ["native", "median", "oracle"]
    trial = prepared("regression", combiners=combiners, run={"tolerance": 2}, channels=[{"kind": "awgn", "snr_db": 40}])
    part = LogicInjector(trial).part(Target.RAM)
    mean, median, oracle = np.sum([upset.silent for upset in part.upsets if upset.module == "nodes"], axis=0)
    assert max(median, oracle) < mean / 4
    assert not any(any(upset.silent) for upset in part.upsets if not upset.moves_sums)
