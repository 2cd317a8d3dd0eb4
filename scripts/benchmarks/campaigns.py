"""Whole commands and campaigns: start-up, workers and memory."""

import re
from functools import partial
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import noisyvote
from benchmarks.measuring import Rows, Usage, all_rows, command, performed, rounded, seconds, with_effort

_STUMPS = {
    "data": {"name": "breast_cancer"},
    "ensemble": {"kind": "real_adaboost", "size": 30},
    "faults": [{"kind": "crash", "mean_up_s": 50, "mean_down_s": 5}],
    "channels": [{"kind": "awgn", "snr_db": 0}],
    "combiners": ["unweighted", "reweighted"],
}
_BYTES = {"MB": 1e6, "GB": 1e9}
_CAMPAIGN_S = 30  # with one worker


def start() -> Rows:
    """What a user waits for, by the wall clock."""

    def quickstart(kernels: str) -> Usage:
        with TemporaryDirectory() as out:
            return command("run", "quickstart", "--out", out, NUMBA_CACHE_DIR=kernels)

    for arguments in ("--help", "check quickstart"):
        least_s = min(command(*arguments.split()).wall_s for _ in range(5))
        yield f"`noisyvote {arguments}`", f"{rounded(least_s)} s"
    with TemporaryDirectory() as kernels:
        yield "`noisyvote run quickstart`, first time", f"{rounded(quickstart(kernels).wall_s)} s"
        warm = min((quickstart(kernels) for _ in range(3)), key=lambda usage: usage.wall_s)
    yield "With its kernels cached", f"{rounded(warm.wall_s)} s, {rounded(warm.peak_bytes / 1e6)} MB"


def workers() -> Rows:
    """By the wall clock, with the workers' start."""
    ten = with_effort(_STUMPS, trials=10, inferences=1_000_000)
    ten_s = seconds(partial(noisyvote.run, ten, workers=1), rounds=2)
    run = partial(noisyvote.run, with_effort(ten, trials=round(10 * _CAMPAIGN_S / ten_s)))
    one_s, two_s = (seconds(partial(run, workers=count), clock=perf_counter) for count in (1, 2))
    yield f"Two workers on {_CAMPAIGN_S} s of trials", f"{rounded(one_s / two_s)} × as fast"


def memory() -> Rows:
    """The peak of a whole command with one worker, beside what `check` estimates."""
    rng = np.random.default_rng(1)
    features = rng.normal(size=(100_000, 10)).round(4)
    with TemporaryDirectory() as folder:
        data = all_rows(features, features.sum(axis=1) + rng.normal(size=len(features)) > 0, folder)
        scenario = _STUMPS | {
            "data": {key: data[key] for key in ("file", "target", "task")},
            "ensemble": {"kind": "real_adaboost", "size": 1000},
            "faults": [],
            "combiners": ["unweighted"],
            "run": {"trials": 1, "inferences": 10_000},
        }
        amount, unit = re.findall(r"about (\S+) (\w+) of memory", performed(scenario, "check").printed)[0]
        estimate, peak = (
            rounded(size / 1e9) for size in (float(amount) * _BYTES[unit], performed(scenario).peak_bytes)
        )
    yield "100,000 rows on 1,000 nodes", f"{peak} GB; `check` says {estimate}"
