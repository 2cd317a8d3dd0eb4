"""A bit injection in parts, and shared between the points of a sweep."""

import pytest

from noisyvote.injection.memory import work
from noisyvote.store.database import INJECTION
from noisyvote_hw.programs.trees import rewalk
from support.campaigns import campaign
from support.scenarios import trees

KEYS = {"memory": {"bits": 6, "scrub_every_s": 1}, "faults": [{"kind": "upset", "fit_per_mbit": 100}]}


def scenario(**keys):
    return trees(**KEYS | {"ensemble": {"kind": "bagging", "size": 5, "max_depth": 2, "nodes": 2}} | keys)


def test_protections_scrub_periods_and_rates_share_the_flips(tmp_path, performed):
    held = {"memory.protection": "tmr", "memory.scrub_every_s": 60, "faults.upset.fit_per_mbit": 5}
    sweep = {path: [first, last] for (path, last), first in zip(held.items(), ("none", 1, 100), strict=True)}
    swept = campaign(scenario(sweep=sweep), tmp_path / "swept", injecting=True)
    assert performed == [(0, 0, INJECTION)]
    alone = campaign(scenario(sweep={path: [value] for path, value in held.items()}), tmp_path / "one", injecting=True)
    for table in ("fit", "bits"):
        assert [row for row in swept[table] if row[:3] == list(held.values())] == alone[table][1:]
    campaign(scenario(sweep={"memory.scrub_every_s": [7]}), tmp_path / "swept", injecting=True)
    assert len(performed) == 2


@pytest.mark.parametrize(
    "keys",
    [
        {"sweep": {"run.tolerance": [0, 5]}},
        {"sweep": {"memory.bits": [4, 6]}},
        {"sweep": {"faults.upset.adjacent": {"one": [1], "two": [0.5, 0.5]}}},
        {"sweep": {"faults.upset.across_words": {"two": [0.5, 0.5], "three": [0.5, 0, 0.5]}}},
        {"sweep": {"faults.upset.nodes": {"first": [0], "second": [1]}}},
        {"sweep": {"memory.protection": ["none", "tmr"]}, "combiners": [{"kind": "robust_lr", "calibrate": True}]},
    ],
    ids=lambda keys: next(iter(keys["sweep"])),
)
def test_points_whose_flips_differ_share_nothing(tmp_path, performed, keys):
    campaign(scenario(**keys), tmp_path, injecting=True)
    assert performed == [(0, 0, INJECTION), (1, 0, INJECTION)]


def test_an_interrupted_injection_resumes_and_its_parts_change_nothing(tmp_path, performed, monkeypatch):
    whole, shares = campaign(scenario(), tmp_path / "whole", injecting=True), []

    def interrupt(share):
        shares.append(share)
        if share > 0.7:
            raise KeyboardInterrupt

    monkeypatch.setattr(work, "_FLIPS_PER_PART", 1)
    monkeypatch.setattr(rewalk, "_MOST_WALKS", 500)
    monkeypatch.setattr("noisyvote.campaign.backlog.BATCH_S", 0)
    with pytest.raises(KeyboardInterrupt):
        campaign(scenario(), tmp_path / "cut", injecting=True, progress=interrupt)
    assert len(set(shares)) > 10
    assert len(performed) == 1 + 3
    assert campaign(scenario(), tmp_path / "cut", injecting=True) == whole
    assert [part for _, _, part in performed[1:]] == [INJECTION - at for at in range(5)]
