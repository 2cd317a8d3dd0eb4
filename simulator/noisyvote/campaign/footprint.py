"""Rough estimates of the memory that work takes, in bytes, and how much this machine has.

A cell is one node's output on one row, and a pair is two nodes. `scripts/benchmark estimates` holds the estimates
against real runs.
"""

import os
import resource
from contextlib import suppress
from pathlib import Path

from noisyvote.campaign.costs import training_rows
from noisyvote.injection.memory.work import memory_bits
from noisyvote.scenario.loading.study import Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal import MAX_WIDTH

_LIBRARIES, _TABLE_CELL, _MODEL_WORD = 290e6, 40, 80
_OUTPUT, _WORD, _FITTED, _PILOTED, _EVALUATED, _DESCRIBED = 8, 9, 20, 48, 16, 8  # for each cell
_PAIR, _FITTED_PAIR, _INJECTED_BIT = 32, 24, 100
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # of a container


def peak_bytes(scenario: Scenario, injects: bool = False) -> float:
    """Estimate the most memory that one process holds while it works on this point."""
    data, combiners, words = scenario.data, scenario.combiners, scenario.data.task_type.words
    size = scenario.size * words
    each_cell = _OUTPUT * (1 + bool(scenario.memory)) + _WORD * bool(scenario.format)
    held = _LIBRARIES + data.facts.rows * (data.facts.features * _TABLE_CELL + size * each_cell)
    held += scenario.ensemble.usual_size(data).words * _MODEL_WORD
    fits = scenario.gains.is_fitted or scenario.allocation.links == "best" or any(c.fit_cost_s[1] for c in combiners)
    has_pilot = scenario.gains.needs_pilot or any(combiner.needs_pilot for combiner in combiners)
    fitting = training_rows(scenario) * (_PILOTED if has_pilot else _FITTED * fits)
    running = data.evaluation_rows * (_EVALUATED + _DESCRIBED * bool(scenario.format and scenario.faults))
    pairs = scenario.size * (_PAIR + _FITTED_PAIR * fits) / words
    injected = injects * memory_bits(scenario) * len(combiners) * _INJECTED_BIT
    return held + size * (max(fitting, running + 4 * MAX_WIDTH) + pairs) + injected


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
    needed, there = peak_bytes(point.scenario, injecting), machine_bytes()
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
