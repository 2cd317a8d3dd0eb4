import gc
import tracemalloc

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.scenario.loading.study import load
from noisyvote.store.folder import ResultsFolder
from support.campaigns import noisy


def peak(action):
    gc.collect()
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def simulating(path, trials, inferences):
    crash = {"kind": "crash", "mean_up_s": 50, "mean_down_s": 5}
    study, folder = load(noisy(trials, [0], inferences=inferences, faults=[crash])), ResultsFolder(path)
    with folder.locked():
        return peak(lambda: run_study(study, folder, ExecutionOptions(workers=1)))


def test_simulating_takes_the_same_memory_at_ten_times_the_inferences_or_trials(tmp_path):
    simulating(tmp_path / "warm", 1, 1000)
    usual = simulating(tmp_path / "usual", 4, 400_000)
    assert simulating(tmp_path / "longer", 4, 4_000_000) < 1.5 * usual
    assert simulating(tmp_path / "more", 40, 400_000) < 1.5 * usual


def test_analysis_holds_one_points_trials_at_a_time(tmp_path):
    def analysing(points):
        folder = ResultsFolder(tmp_path / str(points))
        with folder.locked():
            run_study(load(noisy(60, range(points), inferences=100)), folder, ExecutionOptions(workers=1))
        StoredRun.read(folder)
        return peak(lambda: StoredRun.read(folder))

    assert analysing(4) < 2 * analysing(1)
