"""Timing runs in this process, and commands in a process of their own. The least of a few rounds is least disturbed."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

import noisyvote

Rows = Iterator[tuple[str, str]]  # the work, and its result
Scenario = dict[str, Any]

_COMMAND = (sys.executable, "-c", "from noisyvote.cli.main import main; main()")
# A process's peak counts its parent's size at the fork, so a small parent stands in between.
_MEASURING = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True)
wall_s = time.perf_counter() - began
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([used.ru_utime + used.ru_stime, wall_s, peak, done.stdout]))
"""


class Usage(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_bytes: int
    printed: str


def rounded(value: float, digits: int = 2) -> str:
    """A figure with no more digits than a repeat would give again."""
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def seconds(action: Callable[[], object], rounds: int = 1, clock: Callable[[], float] = process_time) -> float:
    def once() -> float:
        began = clock()
        action()
        return clock() - began

    return min(once() for _ in range(rounds))


def with_effort(scenario: Scenario, **run: int | str) -> Scenario:
    return scenario | {"run": scenario.get("run", {}) | run}


def all_rows(features: np.ndarray, labels: np.ndarray, folder: str) -> Scenario:
    """The `data` of a classifier that is fitted and evaluated on all these rows, which are saved in the folder."""
    file = Path(folder, "rows.csv")
    pd.DataFrame(features).add_prefix("x").assign(y=labels).to_csv(file, index=False)
    return {"file": str(file), "target": "y", "task": "classification", "train_fraction": 1, "evaluate_on": "train"}


def inferences_per_s(
    scenario: Scenario, inferences: int, rounds: int = 3, clock: Callable[[], float] = process_time
) -> float:
    """The speed of one trial, from its difference to one a tenth as long, which leaves out start-up and training."""

    def run_s(count: int, rounds: int) -> float:
        trial = with_effort(scenario, trials=1, inferences=count)
        return seconds(lambda: noisyvote.run(trial, workers=1), rounds, clock)

    short_s = run_s(inferences // 10, rounds + 1)  # the first round loads the kernels
    return (inferences - inferences // 10) / (run_s(inferences, rounds) - short_s)


def command(*arguments: str, **environment: str) -> Usage:
    """Run `noisyvote` with these arguments, and with these variables added to its environment."""
    measuring = [sys.executable, "-c", _MEASURING, *_COMMAND, *arguments]
    return Usage(*json.loads(subprocess.check_output(measuring, env=os.environ | environment)))


def performed(scenario: Scenario, subcommand: str = "run") -> Usage:
    """Run a subcommand on this scenario, with one worker and a new results folder."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "scenario.yaml")
        file.write_text(yaml.safe_dump(scenario))
        options = () if subcommand == "check" else ("--out", f"{folder}/out", "--workers", "1")
        return command(subcommand, str(file), *options, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
