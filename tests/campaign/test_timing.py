"""The estimate of `check --time`, against a clock that only the work advances."""

import json

import pytest

from noisyvote.campaign import timing
from noisyvote.scenario.loading.study import load
from noisyvote.store.records.plan import PointPlan
from support.campaigns import noisy
from support.commands import command
from support.scenarios import trees


def test_the_estimate_is_the_whole_work_without_its_compilation(monkeypatch):
    spent_s, compiled, run = [], set(), []

    def work(name, seconds):
        spent_s.append(seconds if name in compiled else 1000)
        compiled.add(name)

    def run_trial(design, is_first, start, stop):
        run.append(stop)
        work("trial", 0.5 + 1e-6 * stop)

    monkeypatch.setattr(timing, "process_time", lambda: sum(spent_s))
    monkeypatch.setattr(timing, "train", lambda *_: work("training", 7))
    monkeypatch.setattr(timing, "prepare", lambda *_: work("planning", 2))
    monkeypatch.setattr(timing, "run_trial", run_trial)
    study = load(noisy(10, snr_db=range(5), inferences=10**9))
    plans = [PointPlan.of(point, "") for point in study.points]
    whole_s = 10 * 7 + 10 * 5 * (2 + 0.5 + 1e-6 * plans[0].inferences)  # the points share each trial's model
    assert timing.timed_durations(study, plans).run_s == pytest.approx(whole_s)
    assert max(run) < 2 * 10**6


def test_timing_opens_no_port_and_does_not_wait_for_the_wall_clock(tmp_path):
    board = {"kind": "serial", "url": "/dev/no/such/port", "on_mismatch": "record"}
    paced = {"rate_hz": 0.1, "pacing": "wall_clock"}
    (file := tmp_path / "s.yaml").write_text(
        json.dumps(trees(2, 2000, trials=3, memory={}, devices=[board], timing=paced))
    )
    ran = command("check", file, "--time")
    assert ran.status == 0
    assert "roughly 20 hours, and `inject` alone" in ran.out
    assert "and the devices" in ran.out
