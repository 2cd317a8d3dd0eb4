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
from noisyvote.wording.formats import counted, number


def cautions(design: ExportedDesign) -> Iterator[str]:
    scenario = design.scenario
    if not design.combiner.fixed_point:
        key = shlex.quote(f"combiners.{design.combiner.name}.fixed_point=true")
        yield (
            f"The scenario simulates {design.combiner.name} in floating point, and the export has it in fixed point. "
            f"{_against_floating_point(design)} To sign off what is built, run and export with --set {key}."
        )
    if design_varies(scenario) and (scenario.run.trials > 1 or scenario.run.precision):
        own = "model" if scenario.ensemble.is_trained else "fitted ranges and weights"
        yield (
            f"Each trial has its own {own}, and the report's figures are means over the trials. This is trial "
            f"{design.trial}. To judge the very one that is built, run and export with --set run.trials=1."
        )
    if design.combiner.needs_pilot or scenario.gains.needs_pilot:
        yield (
            f"The design is fitted to a pilot run, whose length follows the {scenario.inferences():,} inferences of a "
            "trial. The hash does not cover that: export with the `run` section that was signed off."
        )
    rows = design.prepared.model.split.evaluation.features
    inputs = design.inputs(design.raw.read(design.raw.written(rows))[0])
    differs = np.zeros(len(rows), bool)
    if not np.array_equal(inputs, exact := design.inputs(rows)):
        for image in (image for images in design.node_images for image in images):
            differs |= image.run(inputs)[0] != image.run(exact)[0]
    if differs.any():
        yield (
            f"The exported code takes features as float32, which changes a node's sum on {differs.sum():,} of "
            f"{counted(len(rows), 'evaluation row')}. Round the table to float32, "
            "or take a large offset out of its features, and run it again."
        )
    yield from overflow_cautions(design)
    yield from rtl_cautions(design)


def _against_floating_point(design: ExportedDesign) -> str:
    """A sentence on one pass over the evaluation rows in both arithmetics, with no faults and on perfect links."""
    prepared, rule = design.prepared, design.rule
    both = replace(prepared, design=replace(design, combiners=(design.combiner,) * 2, rules=(rule, rule.floating)))
    hardware, rows = EffectSelection().of(prepared.hardware), prepared.truth.rows
    batches = Simulation(hardware, {}, Readout(both, hardware)).run(0, rows, prepared.scenario.run.window)
    fixed, floating = np.hstack([batch.trimmed.copy() for batch in batches])
    where = f"On {counted(rows, 'evaluation row')}, without faults or noise,"
    if rule.decides:
        return f"{where} {np.count_nonzero(prepared.task.differ(fixed, floating, 0)):,} are decided otherwise."
    return f"{where} the predictions differ by at most {number(float(np.nan_to_num(abs(fixed - floating)).max()))}."
