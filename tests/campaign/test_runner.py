"""Resuming, extending and changing a campaign."""

import resource
import sys
from contextlib import contextmanager

import pytest

from noisyvote.store.database import INJECTION
from noisyvote_hw.errors import InputError
from support.campaigns import campaign, noisy, plug_in, read, units
from support.scenarios import perfect, trees


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path, performed):
    def interrupt(share):
        if share > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        campaign(noisy(6), tmp_path / "broken", progress=interrupt)
    assert 0 < units(tmp_path / "broken") < 12
    resumed = campaign(noisy(6), tmp_path / "broken")
    assert sorted(performed) == [(point, trial, 0) for point in range(2) for trial in range(6)]
    assert resumed == campaign(noisy(6), tmp_path / "whole")


@contextmanager
def files_of_at_most(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_run_that_filled_the_disk_resumes(tmp_path):
    whole = campaign(noisy(20), tmp_path / "whole")
    room = (tmp_path / "whole/store.sqlite").stat().st_size * 3 // 4
    with files_of_at_most(room), pytest.raises(OSError, match=r"store\.sqlite"):
        campaign(noisy(20), tmp_path / "full")
    assert 0 < units(tmp_path / "full") < 40
    assert campaign(noisy(20), tmp_path / "full") == whole


def test_more_trials_and_points_run_only_what_is_new(tmp_path, performed):
    campaign(noisy(2), tmp_path / "grown")
    performed.clear()
    campaign(noisy(3), tmp_path / "grown")
    assert performed == [(0, 2, 0), (1, 2, 0)]
    assert not (tmp_path / "grown/earlier").exists()
    performed.clear()
    grown = campaign(noisy(3, snr_db=(-5, -2, 0)), tmp_path / "grown")
    assert performed == [(1, 0, 0), (1, 1, 0), (1, 2, 0)]
    assert grown == campaign(noisy(3, snr_db=(-5, -2, 0)), tmp_path / "whole")


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"format": {"kind": "fixed", "bits": 3}},
        {"ensemble": {"kind": "real_adaboost", "size": 5}},
        {"run": {"trials": 3, "inferences": 7000}},
        {"run": {"trials": 2, "inferences": 5000}},
        {"requirements": [{"metric": "error", "at_most": 0.5}]},
    ],
    ids=str,
)
def test_a_changed_scenario_gets_its_own_results_and_keeps_the_old(tmp_path, change):
    said, before = [], campaign(noisy(), tmp_path / "out")
    assert campaign(noisy(**change), tmp_path / "out", say=said.append) == campaign(noisy(**change), tmp_path / "new")
    assert read(tmp_path / "out/earlier/1") == before != read(tmp_path / "out")
    assert str(tmp_path / "out/earlier/1") in said[0]


@pytest.mark.parametrize("precision", [None, 0.9])
def test_a_changed_data_file_is_noticed(tmp_path, precision):
    scenario = perfect(tmp_path, 1, channels=[{"kind": "awgn", "variance": 1}])
    scenario["run"]["precision"] = precision
    before, file = campaign(scenario, tmp_path / "out"), tmp_path / "outputs0.csv"
    file.write_text(file.read_text().replace("\n1,", "\n3,"))
    assert campaign(scenario, tmp_path / "out") == campaign(scenario, tmp_path / "new") != before
    assert read(tmp_path / "out/earlier/1") == before


def test_a_changed_plug_in_is_noticed(tmp_path, monkeypatch):
    kind = plug_in(tmp_path, monkeypatch)
    scenario, module = noisy(faults=[kind]), kind.partition(":")[0]
    before, file = campaign(scenario, tmp_path / "out"), tmp_path / f"{module}.py"
    file.write_text(file.read_text().replace("+ words.normal()", "+ 10 * words.normal()"))
    del sys.modules[module]  # as in a new process
    assert campaign(scenario, tmp_path / "out") != before
    assert read(tmp_path / "out/earlier/1") == before


def test_a_changed_model_is_noticed(tmp_path):
    from sklearn.ensemble import RandomForestRegressor
    from skops.io import dump

    scenario = perfect(tmp_path, 2, ensemble={"kind": "imported", "file": str(tmp_path / "model.skops")})
    scenario["data"]["task"], found = "regression", []
    for scale in (1, 2):
        forest = RandomForestRegressor(2, bootstrap=False).fit([[1, 1], [-1, -1]], [scale, -scale])
        dump(forest, tmp_path / "model.skops")
        found += [row[2] for row in campaign(scenario, tmp_path / "out")["results"] if row[1] == "mse"]
    assert found == [0, 1]


@pytest.mark.parametrize("injects_first", [False, True])
def test_run_and_inject_share_a_folder(tmp_path, performed, injects_first):
    scenario = trees(2, trials=2, memory={"bits": 8})
    campaign(scenario, tmp_path / "both", injecting=injects_first)
    both = campaign(scenario, tmp_path / "both", injecting=not injects_first)
    assert sorted(performed) == [(0, 0, INJECTION), (0, 0, 0), (0, 1, 0)]
    assert both["results"] == campaign(scenario, tmp_path / "run")["results"]
    assert both["bits"] == campaign(scenario, tmp_path / "inject", injecting=True)["bits"]
    assert len(both["bits"]) > 100
    assert not (tmp_path / "both/earlier").exists()


def test_inject_needs_memory(tmp_path):
    with pytest.raises(InputError, match="add a section such as memory"):
        campaign(trees(), tmp_path, injecting=True)


def test_progress_rises_to_one(tmp_path):
    shares = []
    campaign(noisy(inferences=300_000), tmp_path, progress=lambda share: shares.append(round(share, 9)))
    assert shares == sorted(shares)
    assert shares[0] < 1 / 6
    assert shares[-1] == 1
