"""Checks across sections: each may be valid by itself, and yet not fit the others."""

from noisyvote.combiners import Combiner
from noisyvote.scenario.schema import deaths, links, medium, over_the_air, power, weighting
from noisyvote.scenario.schema.injected import is_node_fault
from noisyvote.scenario.schema.metrics import METRICS, Needs
from noisyvote.scenario.schema.requirement import Requirement
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.errors import InputError, suggest, under
from noisyvote_hw.faults.lying import Lying
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.sites.declared import Declared
from noisyvote_hw.sites.rtl import Rtl

MAX_OUTPUTS = 500_000_000  # rows × nodes


def check(scenario: Scenario) -> None:
    """Raise InputError, with its place in the scenario, for the first conflict between sections."""
    with under("ensemble"):
        scenario.ensemble.check(scenario.data)
        _check_size(scenario.data.facts.rows, scenario.size, scenario.data.task_type.words)
    size = scenario.size
    setting = scenario.setting
    with under("allocation"):
        scenario.allocation.check(size, scenario.format)
    for effect in (*scenario.faults, *scenario.channels):
        with under(effect.family(), effect.name):
            effect.check(setting)
            if isinstance(effect, Lying):
                effect.check_classes(scenario.data.task_type.words)
    if scenario.memory and setting.program_type is None:
        raise InputError("these nodes hold no trees or other program for a memory; say `memory: null`", "memory")
    if scenario.memory:
        with under("memory"):
            scenario.memory.check(size, scenario.bank_names)
        if column := scenario.data.column_with_false_gaps:
            cause = f"'{column}' holds a number that float32 cannot tell from a marker, and memory takes float32"
            raise InputError(f"{cause}; list that number too, or use another marker", "data", "missing")
    with under("gains"):
        scenario.gains.check(size)
    with under("timing"):
        scenario.timing.check(size, scenario.inferences())
    _check_processor(scenario)
    _check_prices(scenario)
    _check_devices(scenario)
    _check_sites(scenario)
    if not scenario.combiners:
        raise InputError("needs at least one combiner, such as native", "combiners")
    for combiner in scenario.combiners:
        with under("combiners", combiner.name):
            combiner.check(scenario.data.problem, size)
    for at, requirement in enumerate(scenario.requirements):
        with under("requirements", at):
            _check_requirement(requirement, scenario)
    medium.check(scenario)
    over_the_air.check(scenario)
    links.check(scenario)
    power.check(scenario)
    deaths.check(scenario)
    _check_many_classes(scenario)
    if scenario.run.is_weighted and (refusal := weighting.obstacle(scenario)):
        raise refusal


def _check_size(rows: int, size: int, words: int) -> None:
    most = MAX_OUTPUTS // words
    if rows * size > most:
        found = f"{rows:,} rows × {size:,} nodes"
        if words > 1:
            found += f" × {words} classes"
        cause = f"{found} are past the limit of {MAX_OUTPUTS:,} outputs, which a trial holds"
        raise InputError(f"{cause}; use at most {most // size:,} rows or {most // rows:,} nodes")


def _check_processor(scenario: Scenario) -> None:
    program_type = scenario.ensemble.program_type
    if scenario.processor and scenario.processor.chip and program_type and not program_type.verilog_files:
        remedy = "remove this key or the preset that sets it, and export them as C"
        raise InputError(f"{program_type.family} cannot be written as Verilog; {remedy}", "processor", "chip")
    if scenario.counts_cycles and scenario.processor is None:
        place = ("timing", "clock_hz") if scenario.timing.clock_hz else ("energy", "cycle_j")
        raise InputError("needs the cycles of a walk; add a `processor` section, or set this to null or 0", *place)
    if scenario.counts_cycles:
        operations = scenario.ensemble.most_operations(scenario.data, scenario.memory)  # refuses uncountable work
        if operations.products and scenario.processor and scenario.processor.mac_cycles is None:
            remedy = "give the cycles of one, which `make check-qemu` in an export helps to measure"
            raise InputError(f"is needed, as these nodes multiply and accumulate; {remedy}", "processor", "mac_cycles")


def _check_prices(scenario: Scenario) -> None:
    if scenario.prices is None:
        return
    if not scenario.prices.by_cost:
        raise InputError("are all 0; give a price for at least one of bit, scrub_per_s and energy_j", "prices")
    if scenario.prices.energy_j and scenario.energy is None:
        raise InputError("prices energy, which is not counted; add an energy section", "prices", "energy_j")
    if scenario.memory is None and (scenario.prices.bit or scenario.prices.scrub_per_s):
        raise InputError("bits and scrubs are priced, and memory is not modelled; add a memory section", "prices")


def _check_devices(scenario: Scenario) -> None:
    hosts: dict[int, str] = {}
    for device in scenario.devices:
        with under("devices", device.name):
            device.check_program(scenario.ensemble.program_type)
            if scenario.memory is None:
                raise InputError("a device runs a memory image; add a memory section, such as memory: {bits: 16}")
            for node in device.placed(scenario.size):
                if hosts.setdefault(node, device.name) != device.name:
                    raise InputError(f"node {node} is on '{hosts[node]}' already; give each device its own", "nodes")


def _check_sites(scenario: Scenario) -> None:
    for site in scenario.sites:
        with under("sites", site.name):
            if not isinstance(site, Declared | Rtl):
                raise InputError("a site of your own must give its figures; derive it from Declared")
            if isinstance(site, Rtl) and site is not scenario.logic:
                raise InputError("the logic is counted once; to compare two of its designs, sweep the keys of one site")
            site.check(scenario.setting, scenario.memory)
            if isinstance(site, Rtl):
                _check_circuit(scenario)


def _check_circuit(scenario: Scenario) -> None:
    """The site `rtl` strikes the exported `ensemble`, which is one chip with one combiner."""
    cause = "it injects the circuit that `export` writes"
    if len(scenario.combiners) != 1:
        raise InputError(f"{cause}, which has one combiner; keep one, or sweep `combiners`")
    if not (scenario.is_buildable and scenario.in_fixed_point(scenario.combiners[0])):
        remedy = "use a linear combiner, a vote or a trimmed mean in fixed point, or declare the logic instead"
        raise InputError(f"{cause}, and '{scenario.combiners[0].name}' cannot be built so; {remedy}")
    if scenario.processor and (scenario.processor.nodes_per_chip or scenario.size) < scenario.size:
        raise InputError(f"{cause} for one chip; remove processor.nodes_per_chip, or declare the logic instead")


def _check_many_classes(scenario: Scenario) -> None:
    """Refuse the features that work only with two classes, if the data have more."""
    classes = scenario.data.task_type.words
    if classes == 1:
        return

    def refusal(feature: str, *place: str | int) -> InputError:
        remedy = "do without it, or name one class as `data.positive` against the rest"
        return InputError(f"{feature} takes two classes, and the data have {classes}; {remedy}", *place)

    for at, requirement in enumerate(scenario.requirements):
        if requirement.metric in ("false_negative_rate", "false_positive_rate"):
            raise refusal(requirement.metric, "requirements", at, "metric")


def _check_requirement(requirement: Requirement, scenario: Scenario) -> None:
    named = requirement.combiner
    labels = [combiner.name for combiner in scenario.combiners]
    if named not in (None, *labels):
        raise InputError(f"there is no combiner '{named}'; {suggest(named, labels)}", "combiner")
    judged = [combiner for combiner in scenario.combiners if named in (None, combiner.name)]
    if lack := _lack(METRICS[requirement.metric].needs, scenario, judged):
        raise InputError(f"{requirement.metric} needs {lack}", "metric")


def _lack(needs: Needs, scenario: Scenario, judged: list[Combiner]) -> str | None:
    """What a metric needs and this scenario does not have, with the remedy."""
    match needs:
        case "classification" if not scenario.data.task_type.has_classes:
            return "a classification task; use mse or mae"
        case "regression" if scenario.data.task_type.has_classes:
            return "a regression task; use error or mismatch"
        case "faults" if scenario.run.paired_inferences == 0:
            return "paired runs; remove run.paired_inferences"
        case "guard" if not any(combiner.detects_faults for combiner in judged):
            return "a guarded combiner; name one"
        case "delays" if not scenario.has_delays:
            return "delays; give timing.compute or timing.link"
        case "energy" if scenario.energy is None:
            return "costs; add an energy section"
        case "upsets" if not any(isinstance(effect, Upset) or is_node_fault(effect) for effect in scenario.effects):
            lack = "a fault with a rate above 0; add an upset, a bit_flip, a crash with `mean_up_s`, or `sites`"
            return None if scenario.sites else lack
    return None
