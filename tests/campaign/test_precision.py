from noisyvote.store.folder import ResultsFolder
from support.campaigns import campaign, read
from support.scenarios import perfect


def until(folder, precision, variance=1, max_trials=1000, **keys):
    """One node whose error is Q(1) = 0.1587 at a variance of 1, in trials of 1,000 inferences."""
    scenario = perfect(folder, 1, inferences=1000, channels=[{"kind": "awgn", "variance": variance}], **keys)
    scenario["run"] |= {"precision": precision, "max_trials": max_trials}
    return scenario


def plans(scenario, out):
    campaign(scenario, out)
    return ResultsFolder(out).manifest().points


def test_trials_double_until_the_interval_is_narrow_enough(tmp_path):
    """1.96 √((1 - p) / (p n)) is 5.0% at 8,000 inferences, and 3.6% at 16,000."""
    (plan,) = plans(until(tmp_path, 0.045), tmp_path / "out")
    assert (plan.trials, str(plan.stopped)) == (16, "reached a precision of ±4.5% after 16 trials")
    fixed = until(tmp_path, None)
    fixed["run"]["trials"] = 16
    assert read(tmp_path / "out") == campaign(fixed, tmp_path / "fixed")


def test_each_point_stops_by_itself(tmp_path):
    """At a variance of 100 the error is 0.46, and the half-width 4.7% at 2,000 inferences and 3.4% at 4,000."""
    scenario = until(tmp_path, 0.042, sweep={"channels.awgn.variance": [1, 100]})
    assert [plan.trials for plan in plans(scenario, tmp_path / "out")] == [16, 4]


def test_a_second_run_does_nothing_new(tmp_path, performed):
    scenario = until(tmp_path, 0.045)
    assert plans(scenario, tmp_path / "out") == plans(scenario, tmp_path / "out")
    assert len(performed) == 16
    assert not (tmp_path / "out/earlier").exists()


def test_the_cap_is_met_exactly_and_named(tmp_path):
    (plan,) = plans(until(tmp_path, 0.001, max_trials=5), tmp_path / "out")
    assert str(plan.stopped).startswith("stopped at the cap of 5 trials, at a precision of ±6")


def test_seeing_nothing_is_not_precision(tmp_path):
    (plan,) = plans(until(tmp_path, 0.5, variance=1e-6, max_trials=4), tmp_path / "out")
    assert str(plan.stopped) == "stopped at the cap of 4 trials, with too little seen to measure a precision"


def test_requirements_say_which_figures_must_be_precise(tmp_path):
    scenario = until(tmp_path, 0.045, requirements=[{"metric": "availability", "at_least": 0.9}])
    assert plans(scenario, tmp_path / "out")[0].trials == 1
