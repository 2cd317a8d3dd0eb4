"""Where the exported design is not quite the one that a run of the scenario simulates, or judges."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.headroom import overflow_cautions
from noisyvote.exporting.rtl.cautions import rtl_cautions
from noisyvote.scenario.schema.dependence import design_varies
from noisyvote.simulation.engine import Simulation
from noisyvote.simulation.paired_runs import EffectSelection
from noisyvote.simulation.readout import Readout
from noisyvote.wording import Message


def cautions(design: ExportedDesign) -> Iterator[Message]:
    """Every warning about an export."""
    scenario = design.scenario
    if not design.combiner.fixed_point:
        yield Message.of(
            "export.simulated_in_floating_point",
            combiner=design.combiner.name,
            rows=design.prepared.truth.rows,
            difference=_against_floating_point(design),
            override=shlex.quote(f"combiners.{design.combiner.name}.fixed_point=true"),
        )
    if design_varies(scenario) and (scenario.run.trials > 1 or scenario.run.precision):
        yield Message.of("export.one_of_many_trials", trains_model=scenario.ensemble.is_trained, trial=design.trial)
    if design.combiner.needs_pilot or scenario.gains.needs_pilot:
        yield Message.of("export.fitted_to_pilot", inferences=scenario.inferences())
    yield from _on_float32_features(design)
    yield from overflow_cautions(design)
    yield from rtl_cautions(design)


def _on_float32_features(design: ExportedDesign) -> Iterator[Message]:
    """Warn if rounding the features to float32, as the exported code takes them, changes a sum on some row."""
    rows = design.prepared.model.split.evaluation.features
    exact = design.inputs(rows)
    rounded = design.inputs(design.raw.read(design.raw.written(rows))[0])
    if np.array_equal(rounded, exact):
        return
    differs = np.zeros(len(rows), bool)
    for images in design.node_images:
        for image in images:
            differs |= image.run(rounded)[0] != image.run(exact)[0]
    if differs.any():
        yield Message.of("export.float32_features", changed=differs.sum(), rows=len(rows))


def _against_floating_point(design: ExportedDesign) -> Message:
    """How the two arithmetics differ in one pass over the evaluation rows, with no faults and on perfect links."""
    prepared = design.prepared
    rule = design.rule
    both = replace(prepared, design=replace(design, combiners=(design.combiner,) * 2, rules=(rule, rule.floating)))
    hardware = EffectSelection().of(prepared.hardware)
    simulation = Simulation(hardware, {}, Readout(both, hardware))
    batches = simulation.run(0, prepared.truth.rows, prepared.scenario.run.window)
    fixed, floating = np.hstack([batch.trimmed.copy() for batch in batches])
    if rule.decides:
        return Message.of("export.decisions_differ", rows=np.count_nonzero(prepared.task.differ(fixed, floating, 0)))
    return Message.of("export.predictions_differ", most=np.nan_to_num(abs(fixed - floating)).max())
