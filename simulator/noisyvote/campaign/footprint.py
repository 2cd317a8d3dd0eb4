"""Rough estimates of the memory that work takes, in bytes, and how much this machine has.

A cell is one node's output on one row, and a pair is two nodes. `scripts/benchmark memory` holds an estimate
against a real run.
"""

import os
import resource
from contextlib import suppress
from pathlib import Path

from noisyvote.combiners import FittedCombiner
from noisyvote.injection.memory.work import memory_bits
from noisyvote.scenario.loading.study import Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.errors import InputError

_LIBRARIES = 290e6
_TABLE_CELL = 40  # for each value of the table
_TILES = 2**15  # for each node: a tile, and the arrays of its size that the stages make
_MODEL_WORD = 80
_INJECTED_BIT = 100  # for each bit of node memory and each combiner
# For each cell of all the rows: the node's output, and its word in a format.
_OUTPUT, _WORD = 8, 9
# For each cell of the training rows, while weights are fitted without and with a pilot run.
_FITTED, _PILOTED = 20, 48
# For each cell of the evaluation rows: while a trial runs, and for the closed forms of faults in a format.
_EVALUATED, _DESCRIBED = 16, 8
# For each pair: always, and while weights are fitted.
_PAIR, _FITTED_PAIR = 32, 24
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # of a container


def peak_bytes(scenario: Scenario, injects: bool = False) -> float:
    """Estimate the most memory that one process holds while it works on this point."""
    data = scenario.data
    outputs = scenario.size * data.task_type.words  # on each row
    each_cell = 2 * _OUTPUT if scenario.memory else _OUTPUT
    if scenario.format:
        each_cell += _WORD
    held = _LIBRARIES + data.facts.rows * (data.facts.features * _TABLE_CELL + outputs * each_cell)
    held += scenario.ensemble.usual_size(data).words * _MODEL_WORD
    held += scenario.size**2 * (_PAIR + _FITTED_PAIR if _fits_weights(scenario) else _PAIR)
    if injects:
        held += memory_bits(scenario) * len(scenario.combiners) * _INJECTED_BIT
    return held + outputs * max(_fitting_bytes(scenario), _running_bytes(scenario))


def _fits_weights(scenario: Scenario) -> bool:
    if scenario.gains.is_fitted or scenario.allocation.links == "best":
        return True
    return any(
        isinstance(combiner, FittedCombiner)
        or combiner.uses_fades
        or combiner.detects_faults
        or combiner.is_told_faults
        for combiner in scenario.combiners
    )


def _fitting_bytes(scenario: Scenario) -> int:
    """What fitting holds for one node's output, over the training rows."""
    data = scenario.data
    rows = data.evaluation_rows if data.evaluate_on == "train" else data.facts.rows - data.evaluation_rows
    if scenario.gains.needs_pilot or any(combiner.needs_pilot for combiner in scenario.combiners):
        return rows * _PILOTED
    return rows * _FITTED if _fits_weights(scenario) else 0


def _running_bytes(scenario: Scenario) -> int:
    """What a running trial holds for one node's output: over the evaluation rows, and in the tiles."""
    each_row = _EVALUATED + _DESCRIBED if scenario.format and scenario.faults else _EVALUATED
    return scenario.data.evaluation_rows * each_row + _TILES


def machine_bytes() -> int:
    """The memory of this machine, or any lower limit that is set on this process or its container."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for file in _GROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)


def processes_that_fit(study: Study, injecting: bool = False) -> int:
    """How many processes this machine can hold at the study's largest point. Raises InputError if it is none."""
    point = max(study.points, key=lambda point: peak_bytes(point.scenario, injecting))
    needed = peak_bytes(point.scenario, injecting)
    there = machine_bytes()
    if needed > there:
        size = f"{point.scenario.data.facts.rows:,} rows on {point.scenario.size:,} nodes"
        remedy = "use fewer rows or nodes, or a larger machine"
        with point.source.locating():
            raise InputError(
                f"{size} need about {in_bytes(needed)} of memory, and there are {in_bytes(there)}; {remedy}", "ensemble"
            )
    return int(there // needed)


def in_bytes(count: float) -> str:
    """An amount of memory in words, to two digits.

    >>> in_bytes(274e6), in_bytes(5.26e9)
    ('270 MB', '5.3 GB')
    """
    rounded = float(f"{count:.2g}")
    return f"{rounded / 1e6:g} MB" if rounded < 1e9 else f"{rounded / 1e9:,g} GB"
