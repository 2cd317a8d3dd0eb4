"""Fitting combiners to the training rows, as the hardware would deliver them.

What a combiner is fitted to is its `Evidence`: the words on those rows, their targets, and the covariance of the noise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisyvote.allocation.reception import after_links
from noisyvote.combiners import Combiner, Evidence, Rule
from noisyvote.combiners.fixed_point.rules import in_fixed_point
from noisyvote.combiners.fixed_point.samples import SampleGrid, WordRange
from noisyvote.combiners.linked import LinkedRule
from noisyvote.design.model import TrainedModel
from noisyvote.planning import pilot
from noisyvote_hw.channels.base import require_separate_links
from noisyvote_hw.errors import under
from noisyvote_hw.formats.base import quantise
from noisyvote_hw.formats.fixed import FixedCodec
from noisyvote_hw.signal.tile import NominalWords
from noisyvote_hw.system.hardware import HardwareSystem

_DEVIATIONS = 6  # standard deviations of the links' noise to leave room for; one word in 500 million goes further


def evidence_before_links(model: TrainedModel, hardware: HardwareSystem) -> Evidence:
    """The evidence on all nodes' nominal words, with no noise yet. The hardware must hold the training rows."""
    ensemble, task = model.ensemble, model.ensemble.task
    targets = task.fitting_targets(ensemble.results(model.exact.training.outputs), model.combiner_targets)
    noise = np.zeros((hardware.size, hardware.size))
    return Evidence(task.name, hardware.nominal.words, noise, targets, ensemble.averaged, ensemble.base, ensemble.tie)


def fit_rules(
    combiners: Sequence[Combiner],
    model: TrainedModel,
    hardware: HardwareSystem,
    inferences: int = 0,
    is_buildable: bool = False,
) -> tuple[Evidence, list[Rule]]:
    """Fit each combiner, and return the evidence with the declared noise, and the rules.

    A combiner that calibrates is fitted to a pilot run of about `inferences`, and any other to the declared noise.
    If the hardware `is_buildable`, combiners are in fixed point by default.
    """
    links = hardware.link_model()
    sent = replace(evidence_before_links(model, hardware), links=links, gains=hardware.gains)
    declared = after_links(sent, links, hardware.gains)
    nominal = sent
    if hardware.medium.is_shared:
        declared = _after_medium(declared, hardware)
        nominal = replace(declared, words=hardware.nominal_observations.words)
    calibrated = declared
    if any(combiner.needs_pilot for combiner in combiners):
        calibrated = Evidence.of(pilot.measured(nominal, hardware, inferences), hardware.live_observations)
    rules = []
    for combiner in combiners:
        with under("combiners", combiner.name):
            rule = combiner.fit(calibrated if combiner.needs_pilot else declared)
            if link := model.ensemble.link:
                rule = LinkedRule(rule, link, float(sent.targets.mean()))
            if widths := combiner.widths(is_buildable):
                require_separate_links(hardware.channels, "a combiner in fixed point, and so an export,")
                grid = SampleGrid.fit(_word_range(hardware, declared), widths.input_bits)
                rule = in_fixed_point(rule, grid, declared, widths.weight_bits)
                rule.keeps_signs = _keeps_signs(hardware, grid)
            rules.append(rule)
    return declared, rules


def _after_medium(of_words: Evidence, hardware: HardwareSystem) -> Evidence:
    """The evidence on the observations of a shared medium, from that on the words which enter it.

    The noise that the words bring with them is added to the model of the observations' links, where `lmmse` reads it.
    """
    medium, gains = hardware.medium, hardware.observation_gains
    links = hardware.observation_model()
    links.covariance += medium.covariance(of_words.noise) * np.outer(gains, gains)
    observations = medium.nominal(NominalWords(of_words.words, hardware.centre)).words
    bias = None if of_words.bias is None else observations - hardware.nominal_observations.words
    no_noise = np.zeros_like(links.covariance)
    observed = replace(of_words, words=observations, noise=no_noise, bias=bias, before_medium=of_words)
    return after_links(observed, links, gains)


def _word_range(hardware: HardwareSystem, evidence: Evidence) -> WordRange:
    """The range of words that a combiner in fixed point must take, by the format or memory and the training rows."""
    usual = float(np.abs(hardware.of_live(hardware.nominal.words)).max())
    if noise := _DEVIATIONS * float(np.sqrt(np.diag(evidence.noise).max())):
        usual = 2 * usual + noise  # a fade that is not equalised can also magnify a word
    words = WordRange(usual, intact=_intact_words(hardware), noise=noise)
    codec, live = hardware.codec, hardware.live
    if isinstance(codec, FixedCodec):
        full_scales = np.ldexp(codec.steps, codec.bits - 1)
        return words._replace(reach=float(full_scales[live].max()), step=float(codec.steps[live].min()))
    if codec is None and hardware.images:
        programs = [system.images[node].program for system in hardware.by_class for node in live]
        reach = max(program.sum_limit * program.step for program in programs)
        return words._replace(reach=reach, step=min(program.step for program in programs))
    return words


def _keeps_signs(hardware: HardwareSystem, grid: SampleGrid) -> bool:
    """Whether the grid is so fine that no word but 0 becomes a sample of 0. Any word is a rounded sum of a program."""
    if isinstance(hardware.codec, FixedCodec):
        return bool(grid.step <= hardware.codec.steps.min())
    return grid.step <= min((image.program.step for image in hardware.images), default=0)


def _intact_words(hardware: HardwareSystem) -> tuple[float, float] | None:
    """The lowest and the highest word that a live node sends on any input, if its memory is modelled and intact."""
    if (extremes := hardware.extreme_outputs) is None:
        return None
    codec = hardware.codec
    words, overflows = quantise(codec, extremes)
    if codec and overflows[hardware.live].any():  # a word that wraps around or is lost there reaches further before
        half_span = codec.span / 2
        last_step = float(codec.steps.min()) if isinstance(codec, FixedCodec) else 0
        return -half_span, half_span - last_step
    return float(words[hardware.live].min()), float(words[hardware.live].max())
