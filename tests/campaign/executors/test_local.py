"""The local executor. The results never depend on the number of cores used."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
import yaml

from noisyvote.campaign.executors import local, pacing, pool
from noisyvote.store.records.plan import PART
from noisyvote_hw.errors import DeviceError
from support.campaigns import alive, campaign, dying_once, noisy, plug_in, units, wait_until
from support.scenarios import perfect, rate


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(local, "cpu_count", lambda: 2)


def small(folder, **keys):
    """Return a scenario whose workers need not import scikit-learn, so that they start quickly."""
    return perfect(folder, 1, **{"inferences": 1000, "channels": [{"kind": "awgn", "variance": 1}], **keys})


def test_a_short_run_starts_no_workers(tmp_path, performed):
    campaign(noisy(1, snr_db=[0, 1]), tmp_path, workers=None)
    assert len(performed) == 2


def test_one_long_trial_is_shared_among_workers(tmp_path, performed):
    scenario = small(tmp_path, inferences=2 * PART + 8)
    shared = campaign(scenario, tmp_path / "two", workers=2)
    assert (performed, units(tmp_path / "two")) == ([], 3)
    assert shared == campaign(scenario, tmp_path / "one")
    assert [row[2] for row in shared["results"] if row[1] == "error"] == [rate(0.158655, 2 * PART)]


def test_work_that_proves_slow_moves_to_a_pool_and_outlives_a_killed_worker(tmp_path, monkeypatch, performed):
    here = f"os.getpid() == {os.getpid()}"
    lines = f"if {here} and os.environ.get('SLOW'): time.sleep(0.3)", f"if not {here}:"
    kind = plug_in(tmp_path, monkeypatch, *lines, f"    {dying_once(tmp_path / 'died')}")
    scenario = small(tmp_path, trials=40, faults=[kind])
    alone = campaign(scenario, tmp_path / "one")
    performed.clear()
    monkeypatch.setenv("SLOW", "1")
    assert campaign(scenario, tmp_path / "two", workers=None) == alone
    assert 0 < len(performed) < 40
    assert (tmp_path / "died").exists()
    assert not [child for child in alive(psutil.Process().children()) if "LokyProcess" in " ".join(child.cmdline())]


def test_a_pool_starts_during_a_unit_that_reports_no_progress(tmp_path, monkeypatch, performed):
    """The first trial, in this process, ends only once another process has begun one."""
    monkeypatch.setattr(pacing, "_POOL_START_S", 0.2)
    marker, here = str(tmp_path / "elsewhere"), f"os.getpid() == {os.getpid()}"
    waiting = f"while {here} and not os.path.exists({marker!r}) and time.monotonic() < deadline: time.sleep(0.02)"
    lines = f"if not {here}: open({marker!r}, 'w').close()", f"deadline = {time.monotonic() + 120}", waiting
    campaign(small(tmp_path, trials=2, faults=[plug_in(tmp_path, monkeypatch, *lines)]), tmp_path / "out", workers=None)
    assert (len(performed), units(tmp_path / "out")) == (1, 2)


def test_importing_does_not_count_as_work(tmp_path, monkeypatch, performed):
    (tmp_path / "slow_to_import.py").write_text("import time; time.sleep(1)")
    monkeypatch.syspath_prepend(tmp_path)
    kind = plug_in(tmp_path, monkeypatch, "import slow_to_import")
    campaign(small(tmp_path, trials=8, faults=[kind]), tmp_path / "out", workers=None)
    assert len(performed) == 8


def test_workers_that_keep_dying_end_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_ATTEMPTS", 1)
    scenario = small(tmp_path, trials=2, faults=[plug_in(tmp_path, monkeypatch, "os.kill(os.getpid(), 9)")])
    with pytest.raises(DeviceError, match=r"a worker process died .* fewer --workers"):
        campaign(scenario, tmp_path / "out", workers=2)


@pytest.mark.parametrize("ending", ["ctrl-c", "ctrl-c while workers start", "kill"])
def test_a_stopped_command_leaves_no_process_and_resumes(tmp_path, monkeypatch, ending):
    kind = plug_in(tmp_path, monkeypatch, "time.sleep(float(os.environ.get('PAUSE_S', 0)))")
    file, out = tmp_path / "slow.yaml", tmp_path / "out"
    file.write_text(yaml.safe_dump(small(tmp_path, trials=50, faults=[kind])))
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # a background job ignores it
    command = [sys.executable, "-c", f"{heed}; from noisyvote.cli.main import main; main()", "run", file, "--out", out]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with psutil.Popen([*command, "--workers", "2"], env=os.environ | {"PAUSE_S": "0.2"}, **options) as run:
        try:
            wait_until(lambda: units(out) or ("start" in ending and _importing(run)))
            children = run.children(recursive=True)
            run.kill() if ending == "kill" else os.killpg(run.pid, signal.SIGINT)
            printed, errors = run.communicate(timeout=60)
        finally:
            for left in alive([run]):
                left.kill()
    wait_until(lambda: not alive(children), 20)
    if ending != "kill":
        assert (run.returncode, errors) == (130, "")
        assert "the same command resumes" in printed
    assert units(out) < 50
    assert campaign(file, out) == campaign(file, tmp_path / "whole")


def _importing(run):
    return any(child.cpu_times().user > 0.3 for child in run.children() if "LokyProcess" in " ".join(child.cmdline()))


def test_a_worker_ends_with_its_parent_though_getppid_never_changes():
    """As on Windows."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        code = (
            f"import os; os.getppid = lambda: {parent.pid}\n"
            "from noisyvote.campaign.executors.pool_process import _die_with\n"
            f"print(flush=True); _die_with({parent.pid})"
        )
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            assert worker.poll() is None
            parent.kill()
            try:
                assert worker.wait(60) == 1
            finally:
                worker.kill()
