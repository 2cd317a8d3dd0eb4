"""Choosing each node's link, word length and gain, on the training rows."""

import math
from dataclasses import replace

import numpy as np

from noisyvote.allocation.appraisal import Appraisal, appraise
from noisyvote.allocation.base import BudgetedGains
from noisyvote.allocation.bits import share_bits
from noisyvote.allocation.links import best_links
from noisyvote.allocation.reception import loss_spreads, steady_noise
from noisyvote.allocation.uniform import Uniform
from noisyvote.combiners import Evidence
from noisyvote.design.model import TrainedModel
from noisyvote.planning import link_pilot, pilot
from noisyvote.planning.fitting import evidence_before_links
from noisyvote.scenario.schema.links import channels_to_measure, has_slow_plans, needs_whole_curves, plans_from_pilot
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.trial import Safety
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.faults.lying import Lying
from noisyvote_hw.progress import phase
from noisyvote_hw.system.hardware import HardwareSystem

_PROBE_WORDS = 256  # the words on which links are compared


def allocate(scenario: Scenario, model: TrainedModel, hardware: HardwareSystem) -> tuple[HardwareSystem, Safety | None]:
    """The hardware with its links, then its bits, then its gains allocated, and the worth of gains that survive."""
    hardware = _with_measured_links(scenario, model, hardware)
    if scenario.allocation.links == "best":
        with phase("Choosing links"):
            hardware = hardware.relinked(_links(_for_choosing_links(scenario), model, hardware))
    if scenario.format and scenario.allocation.total_bits and scenario.allocation.bits == "importance":
        bits = _bits(scenario, model, hardware)
        hardware = hardware.formatted(scenario.format, bits)
        hardware = _with_measured_links(scenario, model, hardware)
        hardware = with_training_means(scenario, hardware)
    with under("gains"), phase("Fitting gains"):
        evidence, losses = _planned_for(scenario, model, hardware)
        links = _described(hardware, losses)
        hardware = replace(hardware, gains=scenario.gains.allocate(evidence, links))
        return hardware, _safety(scenario, evidence, links, hardware)


def with_training_means(scenario: Scenario, hardware: HardwareSystem) -> HardwareSystem:
    """The hardware with what centring and liars know of the nodes' words. It must hold the training rows."""
    if any(isinstance(fault, Lying) for fault in scenario.faults):
        words = hardware.nominal.words
        levels = np.array([words.mean(axis=1), words.min(axis=1), words.max(axis=1)])
        hardware = replace(hardware, training_levels=levels)
    return replace(hardware, origins=hardware.nominal.moments[0]) if scenario.gains.centre else hardware


def _with_measured_links(scenario: Scenario, model: TrainedModel, hardware: HardwareSystem) -> HardwareSystem:
    """The hardware with a curve for each plug-in channel. If links may change hands, every node is tried on each."""
    if not (channels := channels_to_measure(scenario)):
        return hardware
    with under("gains"):
        usual = scenario.gains.usual(evidence_before_links(model, hardware)) * hardware.paths
    levels = link_pilot.levels_db(scenario.size, varies=needs_whole_curves(scenario))
    if scenario.allocation.links == "best":
        channels = [channel.model_copy(update={"nodes": None}) for channel in channels]
    with phase("Measuring links"):
        curves = {own.name: link_pilot.measure(own, hardware, usual, levels, scenario.seed) for own in channels}
    return replace(hardware, measured=curves)


def _safety(scenario: Scenario, evidence: Evidence, links: LinkModel, hardware: HardwareSystem) -> Safety | None:
    if not (isinstance(policy := scenario.gains, BudgetedGains) and policy.deaths):
        return None
    from noisyvote.planning.safety import assess

    return assess(evidence, links, policy.budget_over(evidence, links), hardware, policy.deaths)


def _for_choosing_links(scenario: Scenario) -> Scenario:
    """Gains that survive are too slow to fit for each assignment. They are spread out, so equal ones stand in."""
    if scenario.gains.deaths is None:
        return scenario
    return scenario.model_copy(update={"gains": Uniform(**dict(scenario.gains) | {"kind": "uniform"})})


def _planned_for(scenario: Scenario, model: TrainedModel, hardware: HardwareSystem) -> tuple[Evidence, Floats]:
    """The words that are sent, and the share of each node's that faults lose: nominal ones, or those of a pilot run."""
    evidence = evidence_before_links(model, hardware)
    if not plans_from_pilot(scenario):
        return evidence, np.zeros(hardware.size)
    return pilot.of_faults(evidence, hardware, scenario.inferences())


def _described(hardware: HardwareSystem, losses: Floats) -> LinkModel:
    """The model of the links, with these losses before them."""
    links = hardware.link_model()
    links.lose(np.arange(hardware.size), losses)
    return links


def _robust_design(scenario: Scenario, evidence: Evidence, links: LinkModel) -> Appraisal:
    """The policy's gains over these links, with the weights and the loss of the task's robust rule."""
    with under("gains"), phase("Fitting gains"):
        gains = scenario.gains.allocate(evidence, links)
    return appraise(evidence, links, gains, getattr(scenario.gains, "intercept", False))


def _links(scenario: Scenario, model: TrainedModel, hardware: HardwareSystem) -> Ints:
    """The link for each node that gives the robust rule its lowest loss."""
    evidence, losses = _planned_for(scenario, model, hardware)
    if hardware.link_model().is_correlated:
        remedy = "describe the links by their variances, or remove this"
        raise InputError(f"chooses among independent links, and these are correlated; {remedy}", "allocation", "links")

    def cost_of(order: Ints) -> tuple[float, Floats]:
        links = _described(hardware.relinked(order), losses)
        links.covariance = np.diag(np.diag(links.covariance))  # nodes that try out the same link do not share noise
        loss, gains, weights = _robust_design(scenario, evidence, links)
        return loss, np.abs(weights) / np.where(gains > 0, gains, 1)

    badness = _badness(scenario, evidence, hardware)
    return best_links(badness, cost_of, has_slow_plans(scenario)) if np.ptp(badness) > 0 else np.arange(evidence.size)


def _badness(scenario: Scenario, evidence: Evidence, hardware: HardwareSystem) -> Floats:
    """Each link's equivalent additive noise variance, if all nodes sent the same words at the same usual gain.

    Those words are evenly spaced quantiles of all nodes' outputs.
    """
    size = hardware.size
    stride = math.ceil(hardware.outputs.shape[1] / _PROBE_WORDS)
    pooled = np.sort(hardware.outputs[:, ::stride], axis=None)
    quantiles = np.resize(pooled[size // 2 :: size], _PROBE_WORDS * hardware.words)
    outputs = np.tile(quantiles, (size, 1))
    as_node_0 = np.zeros(size, int)  # every node takes node 0's word length and measured curves
    codec = None
    if scenario.format and hardware.codec:
        extremes = hardware.extreme_outputs
        widest = None if extremes is None else np.tile([extremes.min(), extremes.max()], (size, 1))
        codec = scenario.format.codec_within(widest, outputs, hardware.codec.bits[as_node_0])
    measured = {name: curve.of(as_node_0) for name, curve in hardware.measured.items()}
    links = replace(hardware, outputs=outputs, codec=codec, measured=measured).link_model()
    gains = np.full(size, np.sqrt(np.mean(np.square(scenario.gains.usual(evidence)))))
    return steady_noise(links, gains, np.full(size, loss_spreads(evidence).mean()))


def _bits(scenario: Scenario, model: TrainedModel, hardware: HardwareSystem) -> Ints:
    """The word lengths that minimise Σ weight² × error, from quantisation and from a link that depends on them."""
    shares, outputs, size = scenario.allocation, hardware.outputs, hardware.size
    assert scenario.format is not None
    assert shares.total_bits is not None
    evidence, losses = _planned_for(scenario, model, hardware)
    unrounded = replace(evidence, words=outputs if evidence.bias is None else outputs + evidence.bias)
    links = _described(hardware, losses)
    _, gains, weights = _robust_design(scenario, unrounded, links)
    gains, spreads = np.where(gains > 0, gains, 1), loss_spreads(unrounded)
    errors = []
    for bits in range(shares.min_bits, shares.max_bits + 1):
        sized = hardware.formatted(scenario.format, np.full(size, bits))
        own = links if links.is_analog else _described(sized, losses)
        errors.append(_word_errors(sized, own, gains, spreads))
    harm = np.square(weights)[:, None] * np.column_stack(errors)
    spare_bits = shares.total_bits - size * shares.min_bits
    return shares.min_bits + share_bits(harm - harm.min(axis=1, keepdims=True), spare_bits)


def _word_errors(hardware: HardwareSystem, links: LinkModel, gains: Floats, spreads: Floats) -> Floats:
    """The mean square of each word's error, as far as it can depend on the word's length."""
    rounding = np.square(hardware.nominal.words - hardware.outputs).mean(axis=1)
    if links.is_analog:
        return np.asarray((1 - links.losses) * rounding)
    response = links.mean(gains)
    return np.asarray(
        (1 - response.loss) * np.square(response.slope) * rounding + response.squared_error(links.variances, spreads)
    )
