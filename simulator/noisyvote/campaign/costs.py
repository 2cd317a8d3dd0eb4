"""Rough estimates of the CPU time that work takes on one core, in seconds. Each kind declares its own part.

`check` prints their sum. They also decide whether worker processes are worth starting, and weigh units of work against
each other; a run corrects their scale by the clock. `scripts/benchmark estimates` holds them against real runs.

A cell is one node's output on one row, and a pair is two nodes: the noise and the fits are matrices over those.
"""

import math
from collections.abc import Sequence

from noisyvote.allocation.links import expected_fits
from noisyvote.campaign.storage.keys import CacheKeys
from noisyvote.combiners import Combiner
from noisyvote.injection.logic.work import part_cost_s, parts_of
from noisyvote.injection.memory.work import injection_cost_s, memory_bits
from noisyvote.planning.pilot import pilot_passes
from noisyvote.results.plan import PointPlan
from noisyvote.scenario.schema.deaths import expected_runs
from noisyvote.scenario.schema.links import has_slow_plans, plans_from_pilot
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Kind
from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.channels.impulsive import Impulsive
from noisyvote_hw.signal import Effect

_START_S, _READ_CELL_S, _PLOTTED_COMBINER_S = 3.5, 2e-7, 0.4  # the first includes the fixed part of the report
_REPORTED_POINT_S, _ANALYSED_TRIAL_S, _TABULATED_BIT_S = 2.5e-2, 2e-4, 5e-6
_UNIT_S, _NODE_S, _PAIR_S, _TRAINING_CELL_S, _EVALUATED_CELL_S = 4e-3, 3e-5, 7e-8, 4e-9, 2.5e-8
_RUN_S, _RUN_NODE_S, _COMBINER_S = 1e-3, 2e-5, 7e-4
_QUANTISED_CELL_S, _DESCRIBED_CELL_S = 2e-8, 3e-8
_WORD_S, _INFERENCE_S, _PLUG_IN_WORD_S, _DELAYED_WORD_S, _PILOT_WORD_S = 4e-10, 2e-9, 1e-8, 7e-9, 2e-8
_PRODUCT_S = 1e-10  # one multiplication in a matrix product or a factorisation
_SEARCH_FITS = 6  # more, where words are lost or links are digital
_JOINT_S = {True: (2.5e-2, 1e-6), False: (3e-3, 4e-7)}  # with and without classes: for a fit, and for each cell
_TREE_S, _STEP_S, _IMAGE_S, _IMAGE_VERTEX_S = 1.2e-5, 4e-9, 1.8e-4, 1e-6
_SURVIVING_NODE_S, _WORST_S, _WORST_INFERENCES = {True: 2e-2, False: 3e-3}, 2e-2, 2**18
_DEVICE_START_S = 0.1
_ADAPTING_INFERENCES = 2**14


def command_cost_s(scenarios: Sequence[Scenario], plans: Sequence[PointPlan], injecting: bool) -> float:
    """Estimate a whole `run`, or a whole `inject`, from start-up to the report."""
    keys, (rows, features, _) = CacheKeys(), scenarios[0].data.facts
    trainings: dict[str, float] = {}
    injections: dict[str, float] = {}
    cost_s = _START_S + rows * features * _READ_CELL_S + len(plans[0].combiners) * _PLOTTED_COMBINER_S
    for scenario, plan in zip(scenarios, plans, strict=True):
        trials, model = 0 if injecting else plan.trials, keys.of_model(scenario)
        times = max(trials, 1) if scenario.data.varies or scenario.ensemble.is_random else 1
        trainings[model] = max(trainings.get(model, 0), times * training_cost_s(scenario))
        cost_s += trials * plan.parts * unit_cost_s(scenario, plan)
        cost_s += _REPORTED_POINT_S + trials * len(plan.combiners) * _ANALYSED_TRIAL_S
        if injecting or plan.injects:
            injections[keys.of_injection(scenario)] = _fitting_s(scenario) + injection_cost_s(scenario)
            cost_s += memory_bits(scenario) * len(plan.combiners) * _TABULATED_BIT_S
        if site := scenario.logic:
            injections[keys.of_logic_design(scenario)] = len(parts_of(site)) * part_cost_s(scenario, site)
    return cost_s + sum(trainings.values()) + sum(injections.values())


def training_cost_s(scenario: Scenario) -> float:
    """Estimate the time to train one trial's ensemble, load it into the nodes and evaluate it on the rows."""
    ensemble, (rows, features, _) = scenario.ensemble, scenario.data.facts
    blocks, vertices, path = ensemble.usual_size(scenario.data)
    if not blocks:
        return rows * scenario.size * _STEP_S
    tree_s, cell_s = ensemble.tree_cost_s
    if views := getattr(ensemble, "features", None):
        features = sum(map(len, views)) // len(views)
    sorted_cells = training_rows(scenario) * (features + 2) * math.log2(rows) / 10 * math.sqrt(path / 5)
    growing_s, walking_s = ensemble.is_trained * (tree_s + cell_s * sorted_cells), _TREE_S + rows * path * _STEP_S
    loading_s = _IMAGE_S + vertices * _IMAGE_VERTEX_S + 2 * walking_s if scenario.memory else 0
    return blocks * (growing_s + walking_s + loading_s)


def unit_cost_s(scenario: Scenario, plan: PointPlan) -> float:
    """Estimate the time to fit and simulate one part of one trial, without training."""
    size, cells, setting = plan.nodes, plan.nodes * scenario.data.evaluation_rows, scenario.setting
    faults = [fault for fault in scenario.faults if not fault.is_inert]
    sources = len(faults) + bool(scenario.channels) + (plan.deadline_s is not None)
    paired_runs = sources * (sources > 1) + (sources == len(faults) == 1) if plan.paired_inferences else 0
    paired_share = plan.paired_inferences / plan.inferences

    cell_s = _EVALUATED_CELL_S + bool(scenario.format) * (_QUANTISED_CELL_S + len(faults) * _DESCRIBED_CELL_S)
    each_run_s = _RUN_S + size * _RUN_NODE_S + len(plan.combiners) * _COMBINER_S / 2
    setting_up_s = _UNIT_S + size * _NODE_S + size**2 * _PAIR_S + cells * cell_s + (1 + paired_runs) * each_run_s

    events_s = sum(len(fault.placed(size)) * fault.events_cost_s(setting) for fault in faults)
    effects_s = plan.inferences * _effects_s(scenario) + events_s
    combining_s = size * _WORD_S + sum(_combining_s(combiner, scenario) for combiner in scenario.combiners)
    run_s = (1 + (sources > 1) * paired_share) * effects_s
    remembers = any(combiner.persistence for combiner in scenario.combiners)  # then the noiseless runs are as long
    noiseless_runs = remembers * (1 + bool(scenario.format or scenario.memory))
    run_s += (1 + (paired_runs + noiseless_runs) * paired_share) * plan.inferences * combining_s
    run_s += scenario.run.is_weighted * _weighting_s(scenario, plan)

    word_s = sum(len(device.placed(size)) * device.word_cost_s for device in scenario.devices)
    devices_s = len(scenario.devices) * _DEVICE_START_S + plan.inferences * word_s
    paced_s = plan.inferences / scenario.timing.rate_hz if plan.is_paced else 0
    words = scenario.data.task_type.words
    run_s += (expected_runs(scenario) - 1) * (setting_up_s + run_s) / (1 + paired_runs * paired_share / 2)
    return words * (_fitting_s(scenario) + setting_up_s) + max(words * (run_s / plan.parts + devices_s), paced_s)


def training_rows(scenario: Scenario) -> int:
    data = scenario.data
    return data.evaluation_rows if data.evaluate_on == "train" else data.facts.rows - data.evaluation_rows


def _fitting_s(scenario: Scenario) -> float:
    """Estimate the time to choose one trial's links, bits and gains, and to fit its combiners."""
    size, rows, task = scenario.size, training_rows(scenario), scenario.data.task_type
    cells, shares = size * rows, scenario.allocation

    def fit_s(combiner: Combiner | type[Combiner]) -> float:
        once_s, cell_s = combiner.fit_cost_s
        return once_s + cells * cell_s + (cell_s > 0) * size**2 * (rows + size) * _PRODUCT_S / 3

    robust_s = fit_s(Combiner.kinds()[task.robust_combiner])
    once_s, cell_s = _JOINT_S[task.has_classes] if scenario.gains.is_fitted else (0, 0)
    gains_s = (once_s + cells * cell_s + size**2 * _PAIR_S / 2) * (1 + _SEARCH_FITS * has_slow_plans(scenario))
    cost_s = gains_s + cells * (_TRAINING_CELL_S + bool(scenario.format) * _QUANTISED_CELL_S)
    for combiner in scenario.combiners:
        is_guard = combiner.detects_faults or combiner.is_told_faults
        cost_s += fit_s(combiner) + is_guard * robust_s
    if shares.links == "best":
        cost_s += expected_fits(size, has_slow_plans(scenario)) * (gains_s + robust_s)
    if shares.total_bits and shares.bits == "importance":
        cost_s += gains_s + robust_s + (shares.max_bits - shares.min_bits + 1) * cells * _QUANTISED_CELL_S
    pilots = any(combiner.needs_pilot for combiner in scenario.combiners) + 2 * plans_from_pilot(scenario)
    inference_s = _effects_s(scenario) + size * (_PILOT_WORD_S + size * _PRODUCT_S / 3)
    return cost_s + pilots * pilot_passes(scenario.inferences(), rows) * rows * inference_s + _deaths_s(scenario)


def _deaths_s(scenario: Scenario) -> float:
    """Estimate the time to plan gains that survive deaths, and to find the worst ones."""
    size, deaths, is_steady = scenario.size, scenario.gains.deaths, _has_steady_links(scenario)
    planning_s = _SURVIVING_NODE_S[scenario.data.task_type.has_classes] * size * (1 + size / 60)
    planning_s *= 0 if deaths is None else (0.5 + deaths / 4) * (1 if is_steady else 2.5)
    if scenario.data.task_type.has_classes and any(isinstance(channel, Digital) for channel in scenario.channels):
        planning_s *= 3  # wrong bits usually give the score heavy tails, which are slower to plan for
    piloting_s = (not is_steady) * _WORST_INFERENCES * _words_s(scenario.combiners[0], size)
    return planning_s + sum(_WORST_S + piloting_s for fault in scenario.faults if getattr(fault, "worst", None))


def _has_steady_links(scenario: Scenario) -> bool:
    """Whether the links neither fade nor lose words, so that `lmmse` keeps its weights."""
    return all(isinstance(channel, Awgn | Impulsive) for channel in scenario.channels)


def _combining_s(combiner: Combiner, scenario: Scenario) -> float:
    is_fixed = combiner.uses_fades and _has_steady_links(scenario)
    return _INFERENCE_S + (scenario.size * _STEP_S if is_fixed else _words_s(combiner, scenario.size))


def _weighting_s(scenario: Scenario, plan: PointPlan) -> float:
    """Estimate what importance sampling adds to a trial: adapting its proposals, and weighting every inference."""
    word_s = sum(effect.weighted_word_cost_s for effect in scenario.effects)
    return (plan.inferences + _ADAPTING_INFERENCES) * plan.nodes * word_s * len(plan.combiners) ** 0.7


def _effects_s(scenario: Scenario) -> float:
    """Estimate the time that one inference's words take through the faults, the channels and the queues."""
    size, timing = scenario.size, scenario.timing
    delays = (timing.compute is not None or timing.clock_hz is not None or scenario.is_clocked) + (
        timing.link is not None
    )
    return sum(_words_s(effect, size) for effect in scenario.effects) + delays * size * _DELAYED_WORD_S


def _words_s(kind: Kind, size: int) -> float:
    """Estimate the time that an effect or a combiner takes for the words of one inference."""
    words = len(kind.placed(size)) if isinstance(kind, Effect) else size
    return words * _PLUG_IN_WORD_S if kind.is_plug_in else kind.inference_cost_s(words)
