"""What would decide an undecided requirement, in one step.

The advice comes from forecasts of the uncertainty budget. A longer run measures another value, so a forecast counts
as decided only if it also is for a value some way nearer the limit, and with the margins that chance moves doubled.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from noisyvote.analysis.intervals.weighted import ENOUGH_SAMPLES
from noisyvote.analysis.verdicts.entries import ROWS, SAMPLING, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.figures import ENDLESS, Figure, Forecast
from noisyvote.analysis.verdicts.rows import effective_rows
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.run import MAX_INFERENCES, MAX_TRIALS
from noisyvote.wording import Message

_NEARER = 0.25  # the share of the way to the limit by which the value may move in a longer run
_USUAL_TRIALS = 20
_MANY_TRIALS = 200  # beyond these, longer trials are advised where they would do as well
_QUICK_TRIALS, _QUICK_INFERENCES = 1000, 3e7  # beyond either, importance sampling is advised where it can be used
_WEIGHTED_INFERENCES = 200_000  # in all, for a first run of importance sampling


class Remedy(NamedTuple):
    """Why a requirement is undecided, and what would decide it."""

    reason: Message
    more_trials: float | None = None  # how many times as many trials would do so, if trials alone can
    settings: tuple[str, ...] = ()  # the arguments of `--set` that do so, if more simulation can


def from_entries(budget: UncertaintyBudget, limit: float) -> Remedy:
    """The remedies of the entries that keep the limit within the interval."""
    blamed = budget.blamed(limit)
    if not blamed or budget.value == limit:
        return Remedy(Message.of("undecided.at_the_limit"))
    return Remedy(Message.of("undecided.all_of", reasons=[_because(entry, entry.remedy) for entry in blamed]))


def for_figure(figure: Figure, limit: float) -> Remedy:
    """Find out whether more trials, more rows or another change would decide a limit on a figure's loss."""
    budget = figure.budget()
    expected = budget.value if figure.theory is None else figure.theory
    if figure.trials.states.inferences_to_settle and figure.loss.depends_on_queues:
        needed = 2 * figure.trials.states.inferences_to_settle
        return from_entries(budget, limit)._replace(settings=(f"run.inferences={math.ceil(needed)}",))
    endless = figure.budget(Forecast(ENDLESS, ENDLESS, expected))
    if _holds(endless, limit):
        return from_entries(figure.budget(Forecast(ENDLESS, ENDLESS, expected), by_reach=False), limit)
    if _holds(figure.budget(Forecast(ENDLESS, 1, expected)), limit):
        return _more_rows(figure, limit, expected)

    factor = _trial_factor(figure, limit, expected)
    may_be_well_inside = figure.theory is None and budget.interval.low <= _NEARER * limit < expected
    if may_be_well_inside and not _holds(figure.budget(Forecast(ENDLESS, 1, 0)), limit):
        factor = max(factor, _trial_factor(figure, limit, 0))
    (largest, *_) = budget.blamed(limit)
    if largest.source == ROWS:  # which more trials shrink too, as they test more of the table
        largest = next(entry for entry in budget.entries if entry.source == SAMPLING)
    return _more_simulation(figure, largest, factor)


def for_choice(budget: UncertaintyBudget, limit: float, trials: int) -> Remedy:
    """The remedy for a design that would pass by itself. The last entry is that of the choice among many."""
    choice = budget.entries[-1]
    statistical = [entry for entry in budget.entries if entry.is_statistical]
    margin = math.hypot(*(entry.above for entry in statistical)) + choice.above
    room = limit - (budget.interval.high - margin)
    factor = (2 * margin / room) ** 2 if room > 0 else math.inf
    largest = max(statistical, key=lambda entry: entry.above)
    if largest.source == ROWS or not 0 < trials * factor <= MAX_TRIALS:
        return Remedy(_because(choice, Message.of("remedy.fewer_designs", factor=factor)))
    advised = _rounded_up(trials * factor)
    remedy = Message.of("remedy.trials", trials=advised)
    return Remedy(_because(choice, remedy), advised / trials, (f"run.trials={advised}",))


def for_death_sets(worst: UncertaintyBudget, choice: Entry, limit: float, of_sets: list[Remedy], trials: int) -> Remedy:
    """The remedy under a worst crash, from the worst set's budget and the remedies of the sets that are undecided."""
    hardest = max(of_sets, key=lambda remedy: (not remedy.settings, remedy.more_trials or math.inf), default=None)
    if choice.remedy and math.isinf(choice.above + choice.below):
        reasons = [_because(choice, choice.remedy), *([hardest.reason] if hardest else [])]
        settings: tuple[str, ...] = ()
        if choice.remedy.code == "remedy.all_death_sets" and (hardest is None or hardest.settings):
            settings = f"run.max_death_sets={choice.remedy.values['sets']}", *(hardest.settings if hardest else ())
        return Remedy(Message.of("undecided.all_of", reasons=reasons), None, settings)
    if hardest:
        return hardest
    if choice.remedy or worst.value == limit:
        return Remedy(_because(choice, choice.remedy))

    # The worst set fails by itself, but one of so many may do that by chance.
    _, low, high = worst.interval
    margin = worst.value - low + choice.below if worst.value > limit else high - worst.value + choice.above
    needed = trials * (2 * margin / (worst.value - limit)) ** 2
    if not needed <= MAX_TRIALS:
        return Remedy(_because(choice, Message.of("remedy.none_within_limits")))
    advised = _rounded_up(needed)
    remedy = Message.of("remedy.trials", trials=advised)
    return Remedy(_because(choice, remedy), advised / trials, (f"run.trials={advised}",))


def _because(entry: Entry, remedy: Message | None) -> Message:
    return Message.of("undecided.because", source=entry.source, basis=entry.basis, remedy=remedy)


def _holds(budget: UncertaintyBudget, limit: float) -> bool:
    """Whether the limit lies within the interval, so that the requirement is undecided."""
    return budget.interval.low <= limit < budget.interval.high


def _is_decided_safely(longer: UncertaintyBudget, endless: UncertaintyBudget, limit: float) -> bool:
    """Whether a forecast is decided, even with twice the margin by which it falls short of an endless run."""
    _, low, high = longer.interval
    return 2 * high - endless.interval.high <= limit or 2 * low - endless.interval.low > limit


def _nearer(figure: Figure, limit: float, expected: float, endless: UncertaintyBudget) -> float:
    """The value to plan for. It is nearer the limit than the expected one, but within the present interval."""
    if figure.theory is not None and not figure.trials.plan.design_varies:
        return expected
    _, low, high = figure.budget().interval
    if expected <= limit:
        return min(expected + _NEARER * (limit - endless.interval.high), max(high, expected))
    return max(expected - _NEARER * (endless.interval.low - limit), min(low, expected))


def _least_factor(is_enough: Callable[[float], bool]) -> float:
    """About the least factor from 1.25 up that is enough; infinite if none is."""
    too_few, enough = 1.0, ENDLESS / 2
    if not is_enough(enough):
        return math.inf
    while enough > 1.25 * too_few:
        middle = math.sqrt(too_few * enough)
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return max(enough, 1.25)


def _trial_factor(figure: Figure, limit: float, expected: float) -> float:
    """How many times the trials decide the limit."""
    value = _nearer(figure, limit, expected, figure.budget(Forecast(ENDLESS, 1, expected)))
    endless = figure.budget(Forecast(ENDLESS, 1, value))
    factor = _least_factor(lambda factor: _is_decided_safely(figure.budget(Forecast(factor, 1, value)), endless, limit))
    if figure.diagnosed.doubt and figure.diagnosed.samples:  # once it is trusted, its own margins are narrow
        factor = min(factor, max(10 * ENOUGH_SAMPLES / figure.diagnosed.samples, 10))
    if math.isinf(factor) and math.isinf(figure.budget().interval.high):  # too few trials to give any interval
        return max(_USUAL_TRIALS / len(figure.trials), 10)
    return factor


def _more_rows(figure: Figure, limit: float, expected: float) -> Remedy:
    value = _nearer(figure, limit, expected, figure.budget(Forecast(ENDLESS, ENDLESS, expected)))
    endless = figure.budget(Forecast(ENDLESS, ENDLESS, value))
    factor = _least_factor(lambda rows: _is_decided_safely(figure.budget(Forecast(1, rows, value)), endless, limit))
    needs_trials = math.isinf(factor)
    if needs_trials:
        factor = _least_factor(
            lambda rows: _is_decided_safely(figure.budget(Forecast(ENDLESS, rows, value)), endless, limit)
        )
    needed = None if math.isinf(factor) else factor * effective_rows(figure.trials)
    rows = next(entry for entry in figure.budget().entries if entry.source == ROWS)
    return Remedy(_because(rows, Message.of("remedy.rows", needed=needed, needs_trials=needs_trials)))


def _more_simulation(figure: Figure, largest: Entry, factor: float) -> Remedy:
    """The cheapest way to `factor` times the observations: more trials, longer ones, or importance sampling."""
    plan, done = figure.trials.plan, len(figure.trials)
    if plan.design_varies or plan.mission_s or figure.trials.persistence:
        factor = max(factor, _USUAL_TRIALS / done)  # so that the spread between the trials is known
    trials = done * factor
    inferences = plan.inferences

    can_weight = plan.can_be_weighted and not plan.is_weighted and not METRICS[figure.loss.metric].percentile
    is_slow = trials > _QUICK_TRIALS or trials * inferences > _QUICK_INFERENCES
    longer_will_do = not (plan.design_varies or plan.mission_s) and all(
        state.persistence <= inferences / 10 for state in figure.trials.states.all
    )
    if longer_will_do:
        is_slow = trials * inferences > _QUICK_INFERENCES
    if is_slow and can_weight and not plan.mission_s:
        settings = ["run.sampling=importance"]
        if done * inferences < _WEIGHTED_INFERENCES:
            settings.append(f"run.inferences={math.ceil(_WEIGHTED_INFERENCES / done)}")
        return Remedy(_because(largest, Message.of("remedy.importance_sampling")), None, tuple(settings))

    if longer_will_do and _MANY_TRIALS < trials < math.inf and inferences * factor <= MAX_INFERENCES:
        longer = _rounded_up(inferences * factor)
        remedy = Message.of("remedy.inferences", inferences=longer)
        return Remedy(_because(largest, remedy), factor, (f"run.inferences={longer}",))
    if trials > MAX_TRIALS:
        return Remedy(_because(largest, Message.of("remedy.none_within_limits")))
    advised = _rounded_up(trials)
    return Remedy(
        _because(largest, Message.of("remedy.trials", trials=advised)), advised / done, (f"run.trials={advised}",)
    )


def _rounded_up(count: float) -> int:
    """The next whole number with two significant digits."""
    unit = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit
