"""Every metric of one point, with its interval and its closed form."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from noisyvote.engine.tally import Sum
from noisyvote.reliability import intervals
from noisyvote.reliability.comparisons import gain_db
from noisyvote.reliability.intervals import Estimate
from noisyvote.reliability.trials import Trials
from noisyvote.scenario.metrics import BOUNDS

_PERCENTILES = {"p50": 0.5, "p99": 0.99, "p999": 0.999}


@dataclass(frozen=True)
class Figure:
    combiner: str  # empty for what belongs to the hardware
    metric: str
    estimate: Estimate | None
    theory: float | None = None


def figures(trials: Trials) -> Iterator[Figure]:
    for k, label in enumerate(trials.plan.labels):
        for metric, estimate, theory in _of_combiner(trials, k):
            yield Figure(label, metric, estimate, theory)
    tallies, dependence = trials.tallies, trials.dependence()
    if latencies := [tally.latency for tally in tallies if tally.latency]:
        for name, share in _PERCENTILES.items():
            yield Figure("", f"latency_{name}_s", intervals.percentile(latencies, share, dependence))
    if tallies[0].energy_j is not None:
        yield Figure("", "energy_j", _energy(trials))
    for name in BOUNDS if any(tally.bounds for tally in tallies) else ():
        bound = float(np.mean([tally.bounds.get(name, np.nan) for tally in tallies]))
        yield Figure("", name, None, None if np.isnan(bound) else bound)


def _of_combiner(trials: Trials, k: int) -> Iterator[tuple[str, Estimate, float | None]]:
    kept = trials.tallies[0].scores[k].sums
    for metric in ("mismatch", "error", "mse", "mae"):
        if metric in kept:
            yield metric, trials.estimate(k, metric, trials.sums(k, metric)), trials.forecast(k, metric)
    if "mse" in kept:
        yield from _regression(trials, k)
    lost, chance = trials.estimate(k, "unanswered", trials.sums(k, "unanswered")), trials.forecast(k, "unanswered")
    yield "unanswered", lost, chance
    yield "availability", lost.complement(), None if chance is None else 1 - chance
    if "silent" in kept:
        silent, detected = trials.sums(k, "silent"), trials.sums(k, "detected")
        either = [one + other.model_copy(update={"n": 0}) for one, other in zip(silent, detected, strict=True)]
        yield "masked", trials.estimate(k, "silent", either).complement(), None
        yield "silent", trials.estimate(k, "silent", silent), None
        yield "detected", trials.estimate(k, "detected", detected), None
    if "caught" in kept:
        yield from _guard(trials, k)
    if (gain := gain_db(trials, k)) is not None:
        yield "gain_db", *gain


def _regression(trials: Trials, k: int) -> Iterator[tuple[str, Estimate, float | None]]:
    squared, sound = trials.sums(k, "mse"), [score.budget["sound"] for score in trials.scores(k)]
    if min(tally.target_variance for tally in trials.tallies) > 1e-60:
        scales = [1 / tally.target_variance for tally in trials.tallies]
        scaled = [
            Sum(n=one.n, total=one.total * by, squares=one.squares * by**2)
            for one, by in zip(squared, scales, strict=True)
        ]
        yield "nmse", trials.estimate(k, "mse", scaled), trials.forecast(k, "mse", scales)
    clean = trials.estimate(k, "mse", sound) if trials.plan.design_varies else Estimate(*[sound[0].mean] * 3)
    yield "mse_generalisation", clean, trials.forecast(k, "mse_generalisation")
    yield (
        "mse_noise",
        trials.contrast("mse", [(k, 1, squared, False), (k, -1, sound, True)]),
        trials.forecast(k, "mse_noise"),
    )
    tails = [score.tail for score in trials.scores(k) if score.tail]
    for name in ("p99", "p999"):
        yield f"abs_error_{name}", intervals.percentile(tails, _PERCENTILES[name], trials.dependence(k)), None


def _guard(trials: Trials, k: int) -> Iterator[tuple[str, Estimate, None]]:
    inferences = sum(tally.inferences for tally in trials.tallies)
    for metric in ("caught", "false_alarms"):
        if words := sum(one.n for one in trials.sums(k, metric)):
            yield metric, intervals.rate(trials.sums(k, metric), trials.dependence(k), words / inferences), None
    if any(one.n for one in trials.sums(k, "detection_delay")):
        by_trial = trials.dependence(k)._replace(persistence=np.inf)  # faults that overlap are found together
        yield "detection_delay", intervals.mean(trials.sums(k, "detection_delay"), by_trial), None


def _energy(trials: Trials) -> Estimate:
    """Only faults and the design move it, and those hold for long: each trial is one observation."""
    sums = [Sum(n=tally.inferences, total=tally.energy_j or 0, squares=0) for tally in trials.tallies]
    by_trial = trials.dependence()
    if by_trial.is_independent:
        return Estimate(*[sums[0].mean] * 3)
    return intervals.mean(sums, by_trial._replace(persistence=np.inf))
