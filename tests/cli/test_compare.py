"""Two runs side by side."""

import re
from pathlib import Path

import pytest

from noisyvote.analysis.changes import Run, changes
from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.store.folder import ResultsFolder
from support.campaigns import campaign, noisy
from support.commands import command
from support.scenarios import perfect


def compared(folder, first, second):
    for name, scenario in (("a", first), ("b", second)):
        campaign(scenario, folder / name)
    ran = command("compare", folder / "a", folder / "b")
    assert ran.status == 0, ran.err
    return re.sub(" {2,}", " | ", ran.out)


def link(folder, variance, **keys):
    return perfect(folder, 1, inferences=20_000, channels=[{"kind": "awgn", "variance": variance}], **keys)


def test_it_names_the_key_the_verdict_and_the_figure(tmp_path):
    """The error is Q(1) = 0.159 against Q(2) = 0.023."""
    limit = [{"metric": "error", "at_most": 0.1, "over": "rows"}]
    lossy = link(tmp_path, 0.25, requirements=limit, faults=[{"kind": "drift", "gain_per_s": 0}])
    said = compared(tmp_path, link(tmp_path, 1, requirements=limit), lossy)
    assert "channels.awgn.variance | 1 | 0.25" in said
    assert "faults.drift | – | kind drift" in said
    assert "error rate ≤ 0.1 on these rows | native | fails | passes" in said
    assert re.search(r"native \| error rate \| 0\.1[56].* \| 0\.02.* \| lower in B", said)


def test_a_run_is_the_same_as_itself(tmp_path):
    said = compared(tmp_path, noisy(), noisy())
    assert "The scenarios, inputs and versions are the same." in said
    assert "none moved" in said


def test_a_held_value_meets_its_design_in_a_sweep(tmp_path):
    said = compared(tmp_path, noisy(snr_db=[-5, 0]), noisy() | {"sweep": None})
    assert "1 design of A's 2 and B's 1 can be compared" in said
    assert re.search(r"SNR = 0 dB \| unweighted \| error rate \| (.*) \| \1 \| none", said)


def test_a_changed_table_is_noticed_under_the_same_name(tmp_path):
    scenario = link(tmp_path, 1)
    campaign(scenario, tmp_path / "a")
    with Path(scenario["data"]["file"]).open("a") as file:
        file.write("1,1\n")
    campaign(scenario, tmp_path / "b")
    assert "SHA-256 of the data" in command("compare", tmp_path / "a", tmp_path / "b").out


def test_one_seed_resolves_a_change_that_is_small_beside_the_spread_of_splits(tmp_path):
    first, second = (
        noisy(20) | {"sweep": None, "channels": [{"kind": "awgn", "snr_db": snr_db}]} for snr_db in (0, 0.2)
    )
    found = re.search(r"error rate \| \S+ \((\S+) to \S+ \| (\S+) .* \| lower in B", compared(tmp_path, first, second))
    assert float(found[1]) < float(found[2])  # B's value lies within A's interval


@pytest.mark.parametrize("variance", [1, 0.07], ids=["common errors", "a few errors"])
def test_other_seeds_seldom_move_a_figure(tmp_path, variance):
    campaign(link(tmp_path, variance, trials=6, sweep={"seed": list(range(40))}), tmp_path / "a")
    stored = StoredRun.read(ResultsFolder(tmp_path / "a"))
    with stored.folder.store() as store:
        runs = [Run(finding, TrialSamples.stored(store, finding.plan)) for finding in stored.findings]
    tests = [list(changes(*pair)) for pair in zip(runs[::2], runs[1::2], strict=True)]
    assert sum(any(change.has_moved(len(test)) for change in test) for test in tests) <= 2


def test_other_splits_are_not_taken_for_a_change(tmp_path):
    first, second = (noisy(6) | {"sweep": None, "seed": seed} for seed in (1, 2))
    assert "none moved" in compared(tmp_path, first, second)


def test_a_folder_that_is_no_run_is_refused(tmp_path):
    ran = command("compare", tmp_path, tmp_path)
    assert (ran.status, "run.json" in ran.err) == (2, True)
