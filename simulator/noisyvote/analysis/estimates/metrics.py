"""Every metric of one point of a sweep, with its confidence interval and its closed form.

Throughout, `k` is the index of a combiner. The closed form is the value that theory predicts: `trials.forecast`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from noisyvote.analysis import intervals
from noisyvote.analysis.estimates.paired import gain_db
from noisyvote.analysis.estimates.samples import Series, TrialSamples
from noisyvote.analysis.estimates.states import State
from noisyvote.analysis.intervals import Estimate
from noisyvote.scenario.schema.metrics import BOUNDS, METRICS
from noisyvote.store.records.trial import Sum
from noisyvote.tasks.multiclass import CLASS_ERROR
from noisyvote.wording import Message

CLASS_METRICS = ("false_negative_rate", "false_positive_rate")
SUMS_OF = {  # the stored sums behind each metric that has none under its own name
    "nmse": ["mse"],
    "mse_noise": ["mse"],
    "availability": ["unanswered"],
    "masked": ["unmasked"],
    "balanced_error": list(CLASS_METRICS),
}
_Metric = tuple[str, Estimate, float | None]  # a metric, its estimate and its closed form


@dataclass(frozen=True)
class MetricEstimate:
    """One metric of one combiner: its measured estimate and its closed form, either of which may be absent."""

    combiner: str  # empty for what belongs to the hardware
    metric: str
    estimate: Estimate | None
    theory: float | None = None
    samples: float | None = None  # the effective sample size, under importance sampling
    doubt: Message | None = None  # why importance sampling's own interval was not trusted


def figures(trials: TrialSamples) -> Iterator[MetricEstimate]:
    """Estimate every metric of one point: first each combiner's, then the hardware's."""
    for k, label in enumerate(trials.plan.labels):
        for metric, estimate, theory in _of_combiner(trials, k):
            yield MetricEstimate(label, metric, estimate, theory, *_diagnostics(trials, k, metric))
        for name in BOUNDS:
            if (value := bound(trials, k, name)) is not None:
                yield MetricEstimate(label, name, None, value)
    yield from _of_hardware(trials)


def metric_estimate(trials: TrialSamples, k: int, metric: str) -> MetricEstimate | None:
    """One metric of combiner k, or of the hardware; None if the trials did not measure it."""
    if not METRICS[metric].per_combiner:
        return next((figure for figure in _of_hardware(trials) if figure.metric == metric), None)
    for name, estimate, theory in _of_combiner(trials, k):
        if name == metric:
            return MetricEstimate(trials.plan.labels[k], metric, estimate, theory, *_diagnostics(trials, k, metric))
    return None


def _of_hardware(trials: TrialSamples) -> Iterator[MetricEstimate]:
    """The figures that belong to no combiner."""
    results = trials.trial_results
    if trivial := [result.trivial_error for result in results if result.trivial_error is not None]:
        yield MetricEstimate("", "trivial_error", Estimate.exact(float(np.mean(trivial))))
    if any(result.latency for result in results):
        for metric in ("latency_p50_s", "latency_p99_s", "latency_p999_s"):
            yield MetricEstimate("", metric, percentile(trials, metric))
    if results[0].energy_j is not None:
        yield MetricEstimate("", "energy_j", _cost(trials, "energy_j"))
    if all(result.power is not None for result in results):
        for metric in ("power", "channel_uses"):
            yield MetricEstimate("", metric, _cost(trials, metric))
    if any(result.bounds for result in results):
        for name in BOUNDS:
            on_training_rows = float(np.mean([result.bounds.get(name, np.nan) for result in results]))
            yield MetricEstimate("", name, None, None if np.isnan(on_training_rows) else on_training_rows)


def _diagnostics(trials: TrialSamples, k: int, metric: str) -> tuple[float | None, Message | None]:
    """A metric's effective sample size under importance sampling, and any doubt about it.

    If the metric rests on several sums, they are those of the weakest.
    """
    means = []
    for name in SUMS_OF.get(metric, [metric]):
        if trials.has(k, name) and (mean := trials.weighted(trials.series(k, name).without_empty())):
            means.append(mean)
    if not means:
        return None, None
    doubtful = [mean for mean in means if mean.doubt]
    weakest = min(doubtful or means, key=lambda mean: mean.samples)
    return weakest.samples, weakest.doubt


def _of_combiner(trials: TrialSamples, k: int) -> Iterator[_Metric]:
    for metric in ("mismatch", "error", "mse", "mae"):
        if trials.has(k, metric):
            yield _toward_theory(trials, k, metric, trials.series(k, metric), trials.forecast(k, metric))
    if trials.has(k, "mse"):
        yield from _regression(trials, k)
    unanswered = trials.estimate("unanswered", trials.series(k, "unanswered"))
    theory = trials.forecast(k, "unanswered")
    yield "unanswered", unanswered, theory
    if not trials.plan.has_shared_medium:  # which answers even when every node is dead
        yield "availability", unanswered.complement(), None if theory is None else 1 - theory
    if trials.has(k, "silent"):
        yield from _outcomes(trials, k)
    if trials.has(k, "caught"):
        yield from _guard(trials, k)
    if (gain := gain_db(trials, k)) is not None:
        yield "gain_db", *gain
    if names := class_metrics(trials):
        yield from _classes(trials, k, names)


def _toward_theory(trials: TrialSamples, k: int, metric: str, series: Series, theory: float | None) -> _Metric:
    """A metric, whose interval reaches up to its closed form as far as fades that no trial met could explain that."""
    estimate = trials.estimate(metric, series)
    if metric in ("mse", "nmse") and theory is not None and theory > estimate.high and trials.allows_for_fades:
        fades = [state for state in trials.states.all if state.reach is None]
        estimate = estimate._replace(high=min(trials.allow_for(fades, k, metric, estimate).high, theory))
    return metric, estimate, theory


def class_metrics(trials: TrialSamples) -> list[str]:
    """The names of the errors on each class; none for a regressor."""
    return [name for name in trials.scores(0)[0].sums if name in CLASS_METRICS or name.startswith(CLASS_ERROR)]


def _classes(trials: TrialSamples, k: int, names: list[str]) -> Iterator[_Metric]:
    """The error on each of two classes, and the mean over the classes if the evaluation rows hold them all."""
    found = []
    for metric in names:
        series = trials.series(k, metric).without_empty()
        if series.sums:
            found.append((metric, trials.estimate("error", series), trials.forecast(k, metric)))
    yield from (figure for figure in found if figure[0] in CLASS_METRICS)
    if len(found) == len(names):
        theories = [theory for *_, theory in found if theory is not None]
        mean = intervals.mean_of_estimates([estimate for _, estimate, _ in found])
        yield "balanced_error", mean, float(np.mean(theories)) if len(theories) == len(found) else None


def bound(trials: TrialSamples, k: int, name: str) -> float | None:
    """One of the classification paper's bounds on the simulated rows, if it applies to combiner k in every trial."""
    values = [score.forecast.bounds.get(name) for score in trials.scores(k)]
    return None if None in values else float(np.average(np.array(values, float), weights=trials.inferences))


def _regression(trials: TrialSamples, k: int) -> Iterator[_Metric]:
    """The normalised MSE, the parts of the MSE, and the percentiles of the absolute error."""
    squared = trials.series(k, "mse")
    fault_free = trials.paired_run(k, "sound")  # quantised, but with no fault or noise
    if min(result.target_variance for result in trials.trial_results) > 1e-60:
        scales = [1 / result.target_variance for result in trials.trial_results]
        scaled = Series(k, list(map(_scaled, squared.sums, scales)))
        yield _toward_theory(trials, k, "nmse", scaled, trials.forecast(k, "mse", scales))
    yield "mse_generalisation", trials.estimate("mse", fault_free), trials.forecast(k, "mse_generalisation")
    noise = trials.contrast("mse", (1, squared), (-1, fault_free))
    if trials.unbounded(k) or trials.states.rare or trials.plan.is_weighted or trials.from_unmet_fades(k, "mse"):
        total = trials.estimate("mse", squared)  # its upper limit allows for harm that the paired runs did not see
        noise = noise._replace(high=max(noise.high, noise.value + total.high - total.value))
    yield "mse_noise", noise, trials.forecast(k, "mse_noise")
    if trials.scores(k)[0].tail:
        for metric in ("abs_error_p99", "abs_error_p999"):
            yield metric, percentile(trials, metric, k), None


def _scaled(sums: Sum, by: float) -> Sum:
    return Sum(
        n=sums.n, total=sums.total * by, squares=sums.squares * by**2, terms=sums.terms and sums.terms.scaled(by)
    )


def percentile(
    trials: TrialSamples,
    metric: str,
    k: int | None = None,
    rows: float = math.inf,
    states: Sequence[State] | None = None,
    more_trials: float = 1,
    is_ceiling: bool = True,
) -> Estimate:
    """A percentile of combiner k's absolute error, or else of the latency, for a sample of this many rows.

    The trials may have missed a lasting state of a fault. So the upper limit assumes that the share of inferences that
    these `states` could take unseen lies at the top of the distribution. By default they are the rare states.
    Unless the figure is held to a ceiling, the lower limit likewise puts that share at the bottom.
    With `more_trials` it is the interval that so many times the trials would give.
    """
    by_trial = (result.latency if k is None else result.scores[k].tail for result in trials.trial_results)
    histograms = [histogram for histogram in by_trial if histogram]
    share = METRICS[metric].percentile or 0
    dependence = trials.dependence(k)
    if states is None:
        states = trials.states.rare

    unseen = sum(state.unseen for state in states if state.persistence)
    raised_share = share + unseen
    high = math.inf
    if raised_share < 1:
        high = intervals.percentile(histograms, raised_share, dependence, rows, more_trials).high
    if (
        k is None
    ):  # a latency has no upper limit until the queues have settled, except for a deadline or a known maximum
        if trials.states.is_overloaded or trials.states.inferences_to_settle:
            high = math.inf
        if trials.plan.deadline_s is not None:
            high = min(high, trials.plan.deadline_s)
        elif trials.plan.longest_s is not None and not trials.states.is_overloaded:
            high = min(high, trials.plan.longest_s + max(result.design.other_s for result in trials.trial_results))
    estimate = intervals.percentile(histograms, share, dependence, rows, more_trials)
    if not is_ceiling:
        low = 0.0
        if unseen < share:
            low = intervals.percentile(histograms, share - unseen, dependence, rows, more_trials).low
        estimate = estimate._replace(low=low)
    return estimate._replace(high=max(high, estimate.value))


def _outcomes(trials: TrialSamples, k: int) -> Iterator[_Metric]:
    """The shares of inferences in which faults were masked, silently changed the result, or were detected."""
    silent, detected = trials.series(k, "silent"), trials.series(k, "detected")
    either = [Sum.count(a.total + b.total, a.n) for a, b in zip(silent.sums, detected.sums, strict=True)]
    unmasked = trials.series(k, "unmasked") if trials.has(k, "unmasked") else Series(k, either)
    yield "masked", trials.estimate("silent", unmasked).complement(), None
    yield "silent", trials.estimate("silent", silent), None
    yield "detected", trials.estimate("detected", detected), None


def _guard(trials: TrialSamples, k: int) -> Iterator[_Metric]:
    """A guard's shares of faulty words caught and of good words dropped, and its delay in finding a lasting fault."""
    for metric in ("caught", "false_alarms"):
        sums = trials.series(k, metric).sums
        if words := sum(trial.n for trial in sums):
            yield metric, intervals.rate(sums, trials.dependence(k), words / trials.inferences.sum()), None
    delays = trials.series(k, "detection_delay").sums
    missed = [Sum.count(found.n - found.total, found.n) for found in trials.series(k, "lasting_found").sums]
    by_trial = trials.dependence(k)._replace(persistence=np.inf)  # faults that overlap are found together
    if any(trial.n for trial in delays):
        delay = intervals.mean(delays, by_trial)
        if any(trial.total for trial in missed):
            delay = delay._replace(high=math.inf)
        yield "detection_delay", delay, None
    if any(trial.n for trial in missed):
        yield "faults_missed", intervals.rate(missed, by_trial), None


def _cost(trials: TrialSamples, metric: str) -> Estimate:
    """The energy, power or channel uses of one inference. Only totals are kept, so a trial is one observation.

    What one trial sent is exact for its design and its rows, unless chance had a part in it.
    """
    results = trials.trial_results
    sums = [Sum(n=result.inferences, total=getattr(result, metric) or 0, squares=0) for result in results]
    follows_power = metric == "power" or (metric == "energy_j" and results[0].design.prices_power)
    deaths = [[each.nodes for each in result.design.worst_deaths.values()] for result in results]
    is_random = results[0].power_is_random or any(own != deaths[0] for own in deaths)
    if trials.dependence().is_independent and not (follows_power and is_random):
        return Estimate.exact(sums[0].mean)
    is_priced_by_word = metric == "energy_j" and not follows_power  # so that only a lasting outage changes it
    if len(results) == 1 and not (trials.persistence if is_priced_by_word else is_random):
        return Estimate.exact(sums[0].mean)
    estimate = intervals.mean(sums, trials.dependence()._replace(persistence=np.inf))
    return _with_rare_faults(trials, estimate) if follows_power else estimate


def _with_rare_faults(trials: TrialSamples, estimate: Estimate) -> Estimate:
    """Allow for the power in states that the trials met too rarely: none at all, or that of words at their reach.

    Where the medium sets the gains, they are not stored, and a changed word's power has no known limit.
    """
    results = trials.trial_results
    power = sum(result.power or 0 for result in results) / trials.inferences.sum()
    squared_gains = max(np.square(result.design.gains).sum() * (len(result.classes) or 1) for result in results)
    value, low, high = estimate
    for state in trials.states.rare:
        if not state.name.startswith("faults."):
            continue
        low -= state.unseen * value
        if state.reach is None or (state.reach and (trials.plan.has_shared_medium or not power)):
            high = math.inf
        elif state.reach:
            high += state.unseen * value * (1 + state.reach * math.sqrt(squared_gains / power)) ** 2
    return Estimate(value, max(low, 0), high)
