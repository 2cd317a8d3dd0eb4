"""`check`: what a scenario would simulate, in plain words."""

from collections.abc import Iterator

from noisyvote.campaign.work import training_cost_s, unit_cost_s
from noisyvote.cli.terminal import say, table
from noisyvote.reliability.plan import Plan
from noisyvote.report.wording import counted, listed, number
from noisyvote.scenario.model import Scenario
from noisyvote.scenario.study import Study, load, parse_override
from noisyvote_hw.kinds import Labelled
from noisyvote_hw.schema import Section


def describe(given: str, overrides: list[str]) -> None:
    study = load(given, dict(map(parse_override, overrides)))
    first = study.points[0]
    say(f"{study.source.file} is valid.{' At the first point of its sweep:' if first.values else ''}\n")
    table([], _parts(first.scenario))
    say()
    for path in first.values:
        say(f"It sweeps {path} over {listed(dict.fromkeys(point.values[path] for point in study.points), 12)}.")
    say(_work(study))
    for note in (*first.scenario.data.notes, *first.scenario.ensemble.notes, *_cautions(first.scenario)):
        say(note)


def _keys(section: Section) -> str:
    """Its name, and the keys that were given."""
    given = {key: value for key, value in section if key in section.model_fields_set - {"kind", "label"}}
    shown = ", ".join(f"{key} {_value(value)}" for key, value in given.items())
    name = section.name if isinstance(section, Labelled) else getattr(section, "kind", "")
    return f"{name} ({shown})" if name and shown else name or shown or "with its defaults"


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value[:6]))}{', ...' * (len(value) > 6)}]"
    return _keys(value) if isinstance(value, Section) else f"{value:g}" if isinstance(value, float) else str(value)[:80]


def _parts(scenario: Scenario) -> Iterator[list[str]]:
    data, (rows, features, _) = scenario.data, scenario.data.facts
    which = "the training rows" if data.evaluate_on == "train" else "held-out rows"
    yield [
        "data",
        f"{data.name or data.file}: {data.problem}, {rows:,} rows of {counted(features, 'feature')}, evaluated on {data.evaluation_rows:,} of {which}",
    ]
    yield ["nodes", f"{scenario.size}, from {_keys(scenario.ensemble)}"]
    yield ["memory", _keys(scenario.memory) if scenario.memory else "not modelled"]
    yield ["words", _keys(scenario.format) if scenario.format else "exact"]
    yield ["faults", "; ".join(map(_keys, scenario.faults)) or "none"]
    yield ["gains", _keys(scenario.gains)]
    yield ["links", "; ".join(map(_keys, scenario.channels)) or "perfect"]
    yield from (
        [name, _keys(section)]
        for name in ("allocation", "timing", "energy")
        if name in scenario.model_fields_set and (section := getattr(scenario, name))
    )
    yield from ([["devices", "; ".join(map(_keys, scenario.devices))]] if scenario.devices else [])
    yield ["combiners", "; ".join(one.name for one in scenario.combiners)]
    yield from (["requires", f"{one} of {one.combiner or 'all'}"] for one in scenario.requirements)


def _work(study: Study) -> str:
    first, words, cost_s = study.points[0].scenario, 0, 0.0
    for point in study.points:
        plan = Plan.of(point, "")
        words += plan.trials * plan.inferences * plan.nodes
        cost_s += plan.trials * plan.parts * unit_cost_s(point.scenario, plan)
    cost_s += first.run.trials * training_cost_s(first)
    rough = (
        "a few seconds"
        if cost_s < 10
        else f"{number(cost_s, 1)} s"
        if cost_s < 120
        else f"{number(cost_s / 60, 1)} minutes"
        if cost_s < 7200
        else f"{number(cost_s / 3600, 1)} hours"
    )
    trial = f"{counted(first.inferences(), 'inference')} ({number(first.setting.duration_s)} simulated seconds)"
    more = (
        f" Trials then double until the precision is reached, up to {first.run.max_trials:,}."
        if first.run.precision
        else ""
    )
    return f"The work is {counted(len(study.points), 'point')} × {counted(first.run.trials, 'trial')} × {trial}: {number(words)} node-samples, very roughly {rough} on one core.{more}"


def _cautions(scenario: Scenario) -> Iterator[str]:
    for effect in scenario.effects:
        if effect.onset_s >= scenario.setting.duration_s:
            yield f"Warning: {effect.name} begins after each trial has ended, so it will never fire."
    if scenario.timing.load_factor() >= 1 and scenario.timing.queues():
        yield "Warning: inferences arrive faster than a node computes, so its queue grows without end."
