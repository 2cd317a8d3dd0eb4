"""Trials over a mission: which parts of it they met, and how a metric changes with age.

Each trial covers one slot of the mission, which starts at the trial's age.
"""

import math
from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import pairwise

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.intervals import Dependence, Estimate
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.store.records.plan import EffectRecord, PointPlan
from noisyvote.store.records.trial import Sum, TrialResult

_MOST_BINS = 10
# On average, where each trial covers a small part of the mission. A bin with too few has an interval of nearly 0 to 1.
_TRIALS_PER_BIN = intervals.ENOUGH_TRIALS + 2


def covers_mission(plan: PointPlan, ages_s: Sequence[float]) -> bool:
    """Whether trials that start at these ages leave no slot of the mission out."""
    starts_s = np.sort(ages_s)
    gaps_s = np.append(starts_s, plan.mission_s or 0) - np.append(0, starts_s + plan.duration_s)
    return bool(gaps_s.max() < plan.duration_s / 2)


def slots(plan: PointPlan) -> int:
    """The number of slots into which the mission is cut."""
    return max(math.ceil((plan.mission_s or 0) / plan.duration_s - 1e-9), 1)


def overrun(plan: PointPlan) -> float:
    """By what share of its slot a trial outlasts it, as it makes whole passes over the rows; 0 without a mission."""
    share = slots(plan) * plan.duration_s / plan.mission_s - 1 if plan.mission_s else 0
    return share if share > 1e-9 else 0


def meets(plan: PointPlan, effect: EffectRecord, age_s: float) -> bool:
    """Whether an effect acts throughout a trial that starts at this age."""
    return effect.onset_s <= age_s and age_s + plan.duration_s <= (effect.end_s or math.inf)


def _stretches(plan: PointPlan) -> list[tuple[float, float]]:
    """The stretches into which the effects' onsets and ends cut the mission, in seconds."""
    mission_s = plan.mission_s or 0
    times_s = (time_s for effect in plan.effects.values() for time_s in (effect.onset_s, effect.end_s or mission_s))
    return list(pairwise(sorted({0, mission_s, *(min(time_s, mission_s) for time_s in times_s)})))


def shortest_stretch(plan: PointPlan) -> float:
    """The share of the mission that the shortest stretch between onsets and ends takes."""
    return min(last - first for first, last in _stretches(plan)) / (plan.mission_s or 1)


def unmet_share_of_mission(plan: PointPlan, ages_s: Sequence[float], allowed_for: Set[str]) -> float:
    """The share of the mission in which the effects that are active form a set that no trial ran with.

    The effects' onsets and ends cut the mission into stretches. Those with an effect of `allowed_for` are left out.
    """
    mission_s = plan.mission_s or 0
    starts_s = np.array(ages_s)
    spans = {name: (effect.onset_s, effect.end_s or mission_s) for name, effect in plan.effects.items()}
    lengths_s: dict[frozenset[str], float] = defaultdict(float)
    met = set()
    for first, last in _stretches(plan):
        active = frozenset(name for name, (onset, end) in spans.items() if onset <= first < end)
        lengths_s[active] += last - first
        overlaps_s = np.minimum(starts_s + plan.duration_s, last) - np.maximum(starts_s, first)
        if overlaps_s.max() >= min(plan.duration_s, last - first) / 2:
            met.add(active)
    unmet_s = (length for active, length in lengths_s.items() if active not in met and not active & allowed_for)
    return sum(unmet_s) / mission_s


def by_age(plan: PointPlan, results: Sequence[TrialResult], k: int, metric: str) -> dict[float, Estimate]:
    """Combiner k's metric in equal bins of age, by the middle of each bin in seconds. A trial is one observation."""
    mission_s = plan.mission_s or math.inf
    bin_count = _MOST_BINS
    if plan.duration_s * _MOST_BINS < mission_s:
        bin_count = min(max(len(results) // _TRIALS_PER_BIN, 2), _MOST_BINS)

    bins: list[list[Sum]] = [[] for _ in range(bin_count)]
    for result in results:
        sums = result.scores[k].sums[metric]
        slice_means = np.array(sums.slices or [sums.mean])
        slice_length = sums.n // len(slice_means)
        ages_s = (result.age_s or 0) + (np.arange(len(slice_means)) + 0.5) / len(slice_means) * plan.duration_s
        bin_of_slice = np.minimum(ages_s / mission_s * bin_count, bin_count - 1).astype(int)
        for index in np.unique(bin_of_slice):
            inside = slice_means[bin_of_slice == index]
            bins[index].append(Sum(n=slice_length * len(inside), total=slice_length * inside.sum(), squares=0))

    estimate = intervals.rate if METRICS[metric].is_rate else intervals.mean
    return {
        (index + 0.5) / bin_count * mission_s: estimate(in_bin, Dependence(math.inf))
        for index, in_bin in enumerate(bins)
        if in_bin
    }
