"""From a trained model to hardware that is ready to run: choose the words, links and gains, and fit the combiners."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from noisyvote.allocation.bits import share_bits
from noisyvote.allocation.links import best_links
from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.guarded import robust_rule
from noisyvote.combiners.rule import LinearRule
from noisyvote.engine import pilot
from noisyvote.engine.fusion import Fitted
from noisyvote.engine.tally import Design
from noisyvote.engine.training import Loaded, Model, stream_of
from noisyvote.engine.truth import Truth
from noisyvote.scenario.model import Scenario
from noisyvote.theory.reweighting import log_mismatch
from noisyvote_hw.arrays import Floats, Ints
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.faults.upset import Upset
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.rig import Rig


@dataclass(frozen=True, eq=False)
class Bench:
    """One trial, ready to run on its evaluation rows."""

    scenario: Scenario
    model: Model
    truth: Truth
    rig: Rig
    evidence: Evidence
    fitted: list[Fitted]

    @cached_property
    def loaded(self) -> Loaded:
        return self.model.loaded(self.scenario.memory)

    @property
    def inferences(self) -> int:
        return self.scenario.inferences(self.truth.rows)

    @property
    def design(self) -> Design:
        rig = self.rig
        return Design(
            gains=rig.gains.tolist(),
            links=rig.links.tolist(),
            word_bits=rig.codec.bits.tolist() if rig.codec else None,
            memory_bits=sum(rig.images[node].size_bits for node in rig.live) if rig.images else None,
            power=np.square(rig.gains[rig.live]) @ np.square(self.evidence.words).mean(axis=1),
            wrong_leaves=self.loaded.wrong_leaves,
        )


def prepare(scenario: Scenario, model: Model, trial: int) -> Bench:
    truth, loaded = Truth.of(model), model.loaded(scenario.memory)
    rig = _allocated(scenario, model, truth, _on_training_rows(scenario, model, truth, trial))
    whole = _evidence(model, rig)
    declared = Evidence.of(_with_links(whole, rig.link_noise(), rig.gains), rig.live)
    calibrated = declared
    if any(combiner.needs_pilot for combiner in scenario.combiners):
        calibrated = Evidence.of(pilot.measured(whole, rig, truth, scenario.inferences()), rig.live)
    fitted = []
    for combiner in scenario.combiners:
        with under("combiners", combiner.name):
            rule = combiner.fit(calibrated if combiner.needs_pilot else declared)
        fitted.append(Fitted(rule, combiner.is_told_faults))
    rig = replace(rig, outputs=loaded.evaluation.outputs, inputs=loaded.evaluation.inputs)
    return Bench(scenario, model, truth, rig, declared, fitted)


def _on_training_rows(scenario: Scenario, model: Model, truth: Truth, trial: int) -> Rig:
    """With gains of 1, the links as listed, and any total of bits shared evenly."""
    loaded, size, total = model.loaded(scenario.memory), scenario.size, scenario.allocation.total_bits
    for fault in scenario.faults:
        if isinstance(fault, Upset):
            with under("faults", fault.name):
                fault.limit(loaded.images, scenario.setting)
    bits = None if total is None else total // size + (np.arange(size) < total % size)
    return Rig(
        outputs=loaded.training.outputs,
        centre=truth.centres.word,
        signal_power=model.signal_power,
        gains=np.ones(size),
        links=np.arange(size),
        stream=stream_of(scenario, trial),
        timing=scenario.timing,
        codec=scenario.format.codec(loaded.training.outputs, bits) if scenario.format else None,
        faults=scenario.faults,
        channels=scenario.channels,
        images=loaded.images,
        inputs=loaded.training.inputs,
        scrub_every_s=scenario.memory.scrub_every_s if scenario.memory else None,
        clocked=scenario.is_clocked,
    )


def _evidence(model: Model, rig: Rig) -> Evidence:
    """On all nodes, before the links."""
    ensemble, targets = model.ensemble, model.split.training.targets
    if model.task == "classification":
        targets = ensemble.decide(model.exact.training.outputs)
    noise = np.zeros((rig.size, rig.size))
    return Evidence(model.task, rig.nominal.words, noise, targets, ensemble.averaged, ensemble.base, ensemble.tie)


def _with_links(evidence: Evidence, link_noise: Floats, gains: Floats) -> Evidence:
    divisors = np.where(gains > 0, gains, 1)
    return replace(evidence, noise=evidence.noise + link_noise / np.outer(divisors, divisors))


def _allocated(scenario: Scenario, model: Model, truth: Truth, rig: Rig) -> Rig:
    """Links, then bits, then gains."""
    if scenario.allocation.links == "best":
        rig = rig.relinked(_links(scenario, _foreseen(scenario, model, truth, rig), rig.link_noise()))
    if scenario.allocation.total_bits is not None and scenario.allocation.bits == "importance":
        assert scenario.format is not None
        unrounded = replace(_evidence(model, rig), words=rig.outputs)
        weights, *_ = _robust_design(scenario, unrounded, rig.link_noise())
        rig = replace(rig, codec=scenario.format.codec(rig.outputs, _bits(scenario, rig.outputs, weights)))
    with under("gains"):
        return replace(rig, gains=scenario.gains.allocate(_foreseen(scenario, model, truth, rig), rig.link_noise()))


def _foreseen(scenario: Scenario, model: Model, truth: Truth, rig: Rig) -> Evidence:
    """What the gains are planned for."""
    if not scenario.gains.needs_pilot:
        return _evidence(model, rig)
    return pilot.measured(_evidence(model, rig), replace(rig, channels=()), truth, scenario.inferences())


def _robust_design(scenario: Scenario, evidence: Evidence, link_noise: Floats) -> tuple[Floats, Floats, float]:
    """The weights and gains of the task's robust rule over these links, and its cost on the training rows."""
    with under("gains"):
        gains = scenario.gains.allocate(evidence, link_noise)
    live, weights = np.flatnonzero(gains > 0), np.zeros(evidence.size)
    evidence = Evidence.of(_with_links(evidence, link_noise, gains), live)
    rule = robust_rule(evidence, getattr(scenario.gains, "intercept", False))
    weights[live] = rule.weights
    return weights, gains, _cost(rule, evidence)


def _cost(rule: LinearRule, evidence: Evidence) -> float:
    variance = float(rule.weights @ evidence.noise @ rule.weights)
    if evidence.task == "classification":
        return log_mismatch(evidence.margins, rule.weights, variance)[0] if variance > 0 else -1e300
    return float(np.mean(np.square(rule.weights @ evidence.words + rule.intercept - evidence.targets))) + variance


def _links(scenario: Scenario, evidence: Evidence, link_noise: Floats) -> Ints:
    variances = np.diag(link_noise)
    if np.count_nonzero(link_noise) > np.count_nonzero(variances):
        mend = "describe the links by their variances, or remove this"
        raise InputError(f"chooses among independent links, and these are correlated; {mend}", "allocation", "links")

    def judge(links: Ints) -> tuple[float, Floats]:
        weights, gains, cost = _robust_design(scenario, evidence, np.diag(variances[links]))
        return cost, np.abs(weights) / np.where(gains > 0, gains, 1)

    return best_links(variances, judge) if np.ptp(variances) > 0 else np.arange(evidence.size)


def _bits(scenario: Scenario, outputs: Floats, weights: Floats) -> Ints:
    shares, size = scenario.allocation, len(outputs)
    assert scenario.format is not None
    assert shares.total_bits is not None
    lengths = range(shares.min_bits, shares.max_bits + 1)
    codecs = (scenario.format.codec(outputs, np.full(size, bits)) for bits in lengths)
    errors = np.column_stack([np.square(quantise(codec, outputs)[0] - outputs).mean(axis=1) for codec in codecs])
    harm, spare = np.square(weights)[:, None] * errors, shares.total_bits - size * shares.min_bits
    return shares.min_bits + share_bits(harm, spare)
