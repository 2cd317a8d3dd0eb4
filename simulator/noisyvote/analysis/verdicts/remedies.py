"""What would decide an undecided requirement, in one step.

The advice comes from forecasts of the uncertainty budget. A longer run measures another value, so a forecast counts
as decided only if it also is for a value some way nearer the limit, and with the margins that chance moves doubled.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from noisyvote.analysis.estimates.mission import shortest_stretch
from noisyvote.analysis.estimates.states import ENOUGH_AGES
from noisyvote.analysis.intervals import ENOUGH_TRIALS
from noisyvote.analysis.intervals.weighted import ENOUGH_SAMPLES
from noisyvote.analysis.verdicts.entries import ROWS, SAMPLING, Entry, UncertaintyBudget
from noisyvote.analysis.verdicts.figures import ENDLESS, Figure, Forecast
from noisyvote.analysis.verdicts.rows import effective_rows, rows_per_queue
from noisyvote.scenario.schema.metrics import METRICS
from noisyvote.scenario.schema.run import MAX_INFERENCES, MAX_TRIALS
from noisyvote.wording import Message

_NEARER = 0.25  # the share of the way to the limit by which the value may move in a longer run
_MOSTLY_INDEPENDENT = 0.9  # subjects for each row; below it, the advice says that rows count for less
_USUAL_TRIALS = 20
_MANY_TRIALS = 200  # beyond these, longer trials are advised where they would do as well
_QUICK_TRIALS, _QUICK_INFERENCES = 1000, 3e7  # beyond either, importance sampling is advised where it can be used
_WEIGHTED_INFERENCES = 200_000  # in all, for a first run of importance sampling
_WEIGHTED_WITH_UPSETS = 600_000  # as one drawn state of memory serves several inferences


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
    if figure.trials.states.inferences_to_settle and (figure.loss.depends_on_queues or figure.loss.is_latency):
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
    if math.isinf(factor) and math.isinf(figure.budget().interval.high):  # too few trials to give any interval
        return max(_USUAL_TRIALS / len(figure.trials), 10)
    return factor


def _more_rows(figure: Figure, limit: float, expected: float) -> Remedy:
    value = _nearer(figure, limit, expected, figure.budget(Forecast(ENDLESS, ENDLESS, expected)))
    endless = figure.budget(Forecast(ENDLESS, ENDLESS, value))
    factor = _least_factor(lambda rows: _is_decided_safely(figure.budget(Forecast(1, rows, value)), endless, limit))
    trials = None
    if math.isinf(factor):  # the trials are too few as well

        def is_enough(trials: float, rows: float) -> bool:
            return _is_decided_safely(figure.budget(Forecast(trials, rows, value)), endless, limit)

        factor = 2 * _least_factor(lambda rows: is_enough(ENDLESS, rows))
        trials = len(figure.trials) * _least_factor(lambda trials: is_enough(trials, factor))
    needed = None if math.isinf(factor) else factor * effective_rows(figure.loss) * rows_per_queue(figure.loss)
    advised = _rounded_up(trials) if needed and trials and trials <= MAX_TRIALS else None
    rows = next(entry for entry in figure.budget().entries if entry.source == ROWS)
    are_dependent = figure.trials.plan.subjects_per_row < _MOSTLY_INDEPENDENT
    remedy = Message.of(
        "remedy.rows", needed=needed, needs_trials=bool(trials), trials=advised, are_dependent=are_dependent
    )
    return Remedy(_because(rows, remedy))


class _Run(NamedTuple):
    """A run to advise."""

    trials: float
    inferences: float  # in each
    is_weighted: bool


def _more_simulation(figure: Figure, largest: Entry, factor: float) -> Remedy:
    """The cheapest way to `factor` times the observations: more trials, longer ones, or importance sampling."""
    plan, done = figure.trials.plan, len(figure.trials)
    run = _weighted_run(figure, largest, factor) if plan.is_weighted else _plain_run(figure, factor)
    if not run.is_weighted and _is_slow(run) and _can_be_weighted(figure):
        fewest = max(done, _fewest_trials(figure))
        run = _Run(fewest, max(plan.inferences, _least_weighted(figure) / fewest), is_weighted=True)
    if run.trials > MAX_TRIALS or run.inferences > MAX_INFERENCES:
        return Remedy(_because(largest, Message.of("remedy.none_within_limits")))

    trials = _rounded_up(run.trials) if run.trials > done else None
    inferences = _rounded_up(run.inferences) if run.inferences > plan.inferences else None
    sampling = "importance" if run.is_weighted and not plan.is_weighted else None
    changes = {"run.sampling": sampling, "run.trials": trials, "run.inferences": inferences}
    if sampling:  # which can have a shorter run by default
        changes |= {"run.trials": trials or done, "run.inferences": inferences or plan.inferences}
    settings = tuple(f"{path}={value}" for path, value in changes.items() if value)
    remedy = Message.of("remedy.simulate", is_weighted=bool(sampling), trials=trials, inferences=inferences)
    more_trials = None if sampling else (trials or done) / done * (inferences or plan.inferences) / plan.inferences
    return Remedy(_because(largest, remedy), more_trials, settings)


def _plain_run(figure: Figure, factor: float) -> _Run:
    plan, done = figure.trials.plan, len(figure.trials)
    trials = done * factor
    if plan.design_varies or plan.mission_s or figure.trials.persistence:
        trials = max(trials, _USUAL_TRIALS)  # so that the spread between the trials is known
    are_alike = not (plan.design_varies or plan.mission_s)
    are_long = all(state.persistence <= plan.inferences / 10 for state in figure.trials.states.all)
    if trials > _MANY_TRIALS and are_alike and are_long:
        return _Run(done, plan.inferences * factor, is_weighted=False)
    return _Run(trials, plan.inferences, is_weighted=False)


def _weighted_run(figure: Figure, largest: Entry, factor: float) -> _Run:
    """Importance sampling draws every state anew for each inference. Only designs and ages call for more trials."""
    plan, done = figure.trials.plan, len(figure.trials)
    samples = figure.diagnosed.samples or 0
    trials: float = max(done, _fewest_trials(figure))
    inferences: float = done * plan.inferences  # in all
    if _drifts(figure) and largest.source != SAMPLING:
        return _Run(max(trials, done * factor), plan.inferences, is_weighted=True)
    if figure.diagnosed.doubt and samples < ENOUGH_SAMPLES:
        # Once it is trusted, its margins are narrow. If it finds no failure at all, they shrink as plain sampling's.
        inferences *= min(4 * factor, 6 * ENOUGH_SAMPLES / max(samples, 1))
    elif figure.diagnosed.doubt and figure.diagnosed.doubt.code == "doubt.few_draws":
        inferences = _least_weighted(figure)
    elif figure.diagnosed.doubt:
        trials = max(trials, 5 * done)
    elif largest.source == SAMPLING and (plan.design_varies or plan.mission_s) and done > 1:
        trials = max(trials, done * factor)
    elif largest.source == SAMPLING or trials == done:
        inferences *= factor
    return _Run(trials, max(plan.inferences, max(inferences, _least_weighted(figure)) / trials), is_weighted=True)


def _least_weighted(figure: Figure) -> int:
    effects = figure.trials.plan.effects
    has_upsets = any(effect.is_upset and figure.loss.is_moved_by(name) for name, effect in effects.items())
    return _WEIGHTED_WITH_UPSETS if has_upsets else _WEIGHTED_INFERENCES


def _is_slow(run: _Run) -> bool:
    return run.trials > _QUICK_TRIALS or run.trials * run.inferences > _QUICK_INFERENCES


def _drifts(figure: Figure) -> bool:
    """Whether a drift can move the figure, with no run at its extremes. Only more trials then find its harm."""
    if figure.is_bracketed:
        return False
    return any(effect.drifts and figure.loss.is_moved_by(name) for name, effect in figure.trials.plan.effects.items())


def _can_be_weighted(figure: Figure) -> bool:
    plan = figure.trials.plan
    return plan.can_be_weighted and not METRICS[figure.loss.metric].percentile and not _drifts(figure)


def _fewest_trials(figure: Figure) -> int:
    """The trials that importance sampling needs, to meet each stretch of a mission or to compare trainings."""
    plan = figure.trials.plan
    if plan.mission_s and not plan.settles:
        return max(ENOUGH_AGES, math.ceil(1.5 * ENOUGH_TRIALS / shortest_stretch(plan)))
    return _USUAL_TRIALS if plan.design_varies and len(figure.trials) > 1 else 1


def _rounded_up(count: float) -> int:
    """The next whole number with two significant digits."""
    unit = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return math.ceil(count / unit) * unit
