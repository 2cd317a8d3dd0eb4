"""Paired comparisons: between combiners, which see the same words, and between a trial and its paired runs."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from noisyvote.engine.tally import Sum
from noisyvote.reliability import intervals
from noisyvote.reliability.intervals import Estimate
from noisyvote.reliability.trials import Trials, pooled

_MOST_FOR_ALL_PAIRS = 16  # with more combiners, each is compared with the first
_DB = 10 / math.log(10)


class Comparison(NamedTuple):
    combiner: str
    baseline: str
    metric: str
    difference: Estimate  # the combiner's less the baseline's


def comparisons(trials: Trials) -> Iterator[Comparison]:
    labels = trials.plan.labels
    pairs = [pair for pair in combinations(range(len(labels)), 2) if len(labels) <= _MOST_FOR_ALL_PAIRS or 0 in pair]
    for metric in ("error", "mismatch") if trials.headline == "error" else ("mse",):
        sums = [trials.sums(k, metric) for k in range(len(labels))]
        for first, second in pairs:
            difference = trials.contrast(metric, [(second, 1, sums[second], False), (first, -1, sums[first], False)])
            yield Comparison(labels[second], labels[first], metric, difference)


def gain_db(trials: Trials, k: int) -> tuple[Estimate, float | None] | None:
    """Combiner k's gain over its twin, by the delta method, and the closed form of that."""
    if (twin := trials.plan.combiners[k].twin) is None:
        return None
    metric, j = trials.headline, trials.plan.labels.index(twin)
    mine, theirs = trials.sums(k, metric), trials.sums(j, metric)
    if not (pooled(mine) > 0 and pooled(theirs) > 0):
        return None
    value, own, other = (
        _DB * math.log(pooled(theirs) / pooled(mine)),
        trials.replicates(k, mine),
        trials.replicates(j, theirs),
    )
    if own is None or other is None:
        estimate = _in_db(trials.estimate(j, metric, theirs)).minus(_in_db(trials.estimate(k, metric, mine)))
    else:
        estimate = intervals.of_replicates(value, _DB * (other / pooled(theirs) - own / pooled(mine)))
    forecasts = trials.forecast(j, metric), trials.forecast(k, metric)
    return estimate, _DB * math.log(forecasts[0] / forecasts[1]) if forecasts[0] and forecasts[1] else None


def _in_db(estimate: Estimate) -> Estimate:
    return Estimate(*(_DB * math.log(end) if end > 0 else -math.inf for end in estimate))


def budget(trials: Trials, k: int) -> dict[str, Estimate]:
    """The headline metric's terms, which add up to `total`. Each effect's is what it adds by itself."""
    metric, names = trials.headline, trials.tallies[0].scores[k].budget
    if "total" not in names:
        return {}
    runs: dict[str, list[Sum]] = {name: [score.budget[name] for score in trials.scores(k)] for name in names}
    effects = [name for name in names if name not in ("exact", "sound", "total")]

    def contrast(signs: dict[str, float]) -> Estimate:
        terms = [(k, sign, runs[name], name in ("exact", "sound")) for name, sign in signs.items() if sign]
        return trials.contrast(metric, terms)

    model = runs.get("exact", runs["sound"])
    terms = {
        "model": trials.estimate(k, metric, model) if trials.plan.design_varies else Estimate(*[model[0].mean] * 3)
    }
    if "exact" in runs:
        terms["quantisation"] = contrast({"sound": 1, "exact": -1})
    terms |= {name: contrast({name: 1, "sound": -1}) for name in effects}
    if len(effects) > 1:
        terms["interaction"] = contrast({"total": 1, "sound": len(effects) - 1} | dict.fromkeys(effects, -1))
    return terms | {"total": trials.estimate(k, metric, runs["total"])}
