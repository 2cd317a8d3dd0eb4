from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.campaign.backlog import Backlog
from noisyvote.campaign.executors import worker
from noisyvote.scenario.loading.study import load
from noisyvote.store.database import INJECTION, opened
from noisyvote.store.keys import CacheKeys
from noisyvote.store.manifest import Manifest
from noisyvote.store.records.plan import PART
from support.campaigns import noisy


def backlog_of(scenario, stored=(), **changes):
    """Return the backlog that is left when the (point, trial, part) units in `stored` are finished."""
    study, keys = load(scenario), CacheKeys()
    plans = [plan.model_copy(update=changes) for plan in Manifest.of(study, keys).points]
    scenarios = [point.scenario for point in study.points]
    with opened(":memory:") as store:
        store.put((plans[point].key, trial, part, b"") for point, trial, part in stored)
        return Backlog(scenarios, plans, [keys.of_model(scenario) for scenario in scenarios], store)


def tasks_of(backlog, workers, unit_s=0.005):
    tasks = []
    while task := backlog.take(workers):
        backlog.finish(len(task), unit_s * len(task))
        tasks.append(task)
    return tasks


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    trials=st.integers(0, 5),
    parts=st.integers(1, 3),
    injects=st.booleans(),
    workers=st.integers(1, 8),
    stored=st.sets(st.tuples(st.integers(0, 1), st.integers(0, 6), st.integers(INJECTION, 2))),
)
def test_what_is_missing_is_handed_out_once(trials, parts, injects, workers, stored):
    stored = {(point, trial, part) for point, trial, part in stored if part < parts}
    backlog = backlog_of(noisy(), stored, trials=trials, parts=parts, injects=injects)
    wanted = {(point, trial, part) for point in (0, 1) for trial in range(trials) for part in range(parts)}
    wanted |= {(point, 0, INJECTION) for point in (0, 1) if injects}
    assert Counter(unit[:3] for task in tasks_of(backlog, workers) for unit in task) == Counter(wanted - stored)
    assert (backlog.units, backlog.finished) == (0, len(wanted - stored))


def test_tasks_shrink_when_work_is_slow():
    assert max(map(len, tasks_of(backlog_of(noisy(500)), 1))) > 20
    assert max(map(len, tasks_of(backlog_of(noisy(500)), 1, unit_s=1))) == 1


def test_a_model_is_trained_by_one_worker_unless_others_would_idle():
    costly = {"ensemble": {"kind": "bagging", "size": 500}, "snr_db": range(5)}
    models = [model for task in tasks_of(backlog_of(noisy(8, **costly)), 4) for model in {unit.model for unit in task}]
    assert len(models) == len(set(models)) == 8
    assert len(tasks_of(backlog_of(noisy(1, **costly)), 4)) == 5


@pytest.mark.parametrize(("training_s", "finished"), [(0, 1), (1, 4), (10, 5)])
def test_a_long_batch_is_handed_back_once_that_is_worth_training_again(monkeypatch, training_s, finished):
    """Each unit takes a second. The first batch holds the five units of one model."""
    clock = [0.0]

    def record(self, unit, progress):
        self._model(unit)
        clock[0] += 1.01
        return b""

    def train(*_):
        clock[0] += training_s
        return "a model"

    monkeypatch.setattr(worker, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(worker, "train", train)
    monkeypatch.setattr(worker.Worker, "_record", record)
    backlog = backlog_of(noisy(2, snr_db=range(5)))
    done = worker.Worker([None] * 5, [1] * 5).perform(backlog.take(2))
    backlog.finish(len(done.results), done.took_s)
    backlog.put_back(done.unfinished)
    assert len(done.results) == finished
    rest = [unit[:2] for task in tasks_of(backlog, 2) for unit in task]
    assert rest == [(point, trial) for trial in (0, 1) for point in range(5)][finished:]


def test_a_long_trial_is_split_where_the_faults_allow():
    long = {"trials": 1, "snr_db": [0], "inferences": 4 * PART}
    assert backlog_of(noisy(**long)).units == 4
    assert backlog_of(noisy(**long, faults=[{"kind": "crash", "mean_up_s": 9, "mean_down_s": 1}])).units == 1


def test_the_largest_campaign_starts_without_being_listed():
    backlog = backlog_of(noisy(10**6, inferences=10**12))
    assert backlog.units > 10**11
    assert backlog.take(2)[0][:3] == (0, 0, 0)
