"""A design as it is exported: built with one of its combiners, and with a record of where it came from."""

from dataclasses import dataclass
from functools import cached_property

from noisyvote.circuit.design import FORMATS, BuiltDesign, parts_of
from noisyvote.circuit.obstacles import obstacles
from noisyvote.combiners import Combiner
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.datasets import Rows
from noisyvote.planning.preparation import prepare, train
from noisyvote.scenario.loading.study import Point, Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.keys import CacheKeys
from noisyvote_hw.channels.base import require_separate_links
from noisyvote_hw.errors import InputError, suggest, under


@dataclass(frozen=True, eq=False, kw_only=True)
class ExportedDesign(BuiltDesign):
    name: str
    trial: int
    combiner: Combiner  # of which `rule` is the fitted form
    scenario: Scenario  # for the hash, the seed and the assumptions of use
    table: Rows  # the evaluation rows, which go into the test vectors only on request

    @classmethod
    def of(cls, study: Study, label: str | None = None, trial: int | None = None) -> "ExportedDesign":
        """Train and fit as a run does in this trial. Raises InputError for what cannot be built."""
        point = _only_point(study)
        scenario = point.scenario
        labels = [combiner.name for combiner in scenario.combiners]
        if label is not None and label not in labels:
            raise InputError(f"there is no combiner '{label}'; {suggest(label, labels)}")
        k = 0 if label is None else labels.index(label)
        trial = _checked_trial(scenario, trial)
        with point.source.locating():
            _check(scenario, scenario.combiners[k])
            prepared = prepare(scenario, train(scenario, trial), trial)
            if found := obstacles(prepared, only=k):
                raise InputError(f"this design cannot be built. {' '.join(map(str, found))}")
        rule = prepared.design.rules[k]
        assert isinstance(rule, FixedRule)
        return cls(
            **parts_of(prepared.design),
            rule=rule,
            name=study.name,
            trial=trial,
            combiner=scenario.combiners[k],
            scenario=scenario,
            table=prepared.model.split.evaluation,
        )

    @cached_property
    def key(self) -> str:
        """The scenario's hash, as its report gives it."""
        return CacheKeys().of_scenario(self.scenario)


def _only_point(study: Study) -> Point:
    if len(study.points) > 1:
        values = [point.values for point in study.points]
        held = " ".join(f"--set {path}=..." for path in values[0] if len({own[path] for own in values}) > 1)
        raise InputError(f"the sweep has {len(study.points):,} designs; hold it at one, with {held}")
    return study.points[0]


def _checked_trial(scenario: Scenario, trial: int | None) -> int:
    """The trial whose design is exported: the one asked for, or else the frozen one, or else the first."""
    run = scenario.run
    if trial is None:
        return run.designing_trial(0)
    if run.freeze is not None and trial != run.freeze:
        raise InputError(f"run.freeze gives every trial the design of trial {run.freeze}; leave out --trial")
    trials = run.max_trials if run.precision else run.trials
    if run.freeze is None and not 0 <= trial < trials:
        raise InputError(f"there is no trial {trial}; a run of this scenario has 0 to {trials - 1}")
    return trial


def _check(scenario: Scenario, combiner: Combiner) -> None:
    program_type = scenario.ensemble.program_type
    if program_type is None:
        nodes = f"the nodes of this {scenario.ensemble.kind} ensemble"
        raise InputError(f"{nodes} hold no trees or other program to export; use one that has a memory", "ensemble")
    if not program_type.c_files:
        raise InputError(f"{program_type.family} cannot be written as C", "ensemble")
    if scenario.memory is None:
        remedy = "add a memory section, such as memory: {bits: 16}, and run the scenario with it"
        raise InputError(f"there is no memory image to export; {remedy}", "memory")
    if scenario.format and (scenario.format.is_plug_in or scenario.format.kind not in FORMATS):
        raise InputError(f"{scenario.format.kind} cannot be exported; use one of: {', '.join(FORMATS)}", "format")
    if scenario.gains.centre:
        cause = "the exported nodes send their words whole, which at these gains would take more power"
        raise InputError(f"{cause}; remove this key", "gains", "centre")
    with under("combiners", combiner.name):
        combiner.check_fixed_point()
        require_separate_links(scenario.channels, "a combiner in fixed point, and so an export,")
        if not scenario.in_fixed_point(combiner):
            raise InputError("is in floating point, and the exported code is in integers; say `fixed_point: true`")
