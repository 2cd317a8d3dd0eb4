"""What the receiver gets during an injection: the links and the deadline act, and the scenario's faults do not."""

import math
from dataclasses import replace

from noisyvote.design import PreparedTrial
from noisyvote.injection.responses import Reception, response_of
from noisyvote.simulation.engine import received_words, record
from noisyvote.simulation.paired_runs import EffectSelection
from noisyvote_hw.base import Floats, Singles
from noisyvote_hw.channels.base import require_separate_links
from noisyvote_hw.system.hardware import HardwareSystem

_NOISY_COLUMNS = 1000  # the fewest inferences over which the links' noise is drawn


def noise_passes(rows: int) -> int:
    """How many times the links' noise is drawn for each row."""
    return math.ceil(_NOISY_COLUMNS / rows)


class FaultFreeLinks:
    """The words that fault-free nodes deliver, and each combiner's response to a change in them.

    `hardware` is the trial's, or a copy with fewer rows. The words have a *column* for each row and draw of the noise.
    `independent_draws` and `independent_rows` are the effective sample sizes of the noise and of the rows.
    """

    def __init__(self, prepared: PreparedTrial, hardware: HardwareSystem) -> None:
        require_separate_links(hardware.channels, "bit injection, and so FIT,")
        scenario, rows = prepared.scenario, hardware.rows
        effects = EffectSelection.whole(hardware)._replace(faults=())
        self.hardware = replace(effects.of(hardware), clocked=False)
        is_noisy = effects.links or effects.deadline
        self.has_links = effects.links
        self.passes = noise_passes(rows) if is_noisy else 1
        self.words, fades = record(self.hardware, rows * self.passes, {})
        reception = Reception(
            self.words, is_noisy, prepared.task, prepared.truth.centres, scenario.run.tolerance, fades
        )
        pairs = zip(prepared.design.rules, prepared.design.combiners, strict=True)
        self.responses = [response_of(rule, reception, combiner.is_told_faults) for rule, combiner in pairs]

        # A state that lasts, such as a burst or a queue, makes neighbouring columns depend on each other.
        lasting = [channel.persistence(scenario.setting) for channel in self.hardware.channels if not channel.is_inert]
        spacing = max(2 * max([self.hardware.slowest_timing.persistence(), *lasting]), 1)
        self.independent_draws = max(rows * self.passes / spacing, 1) if is_noisy else math.inf
        # So does a subject that gave several rows.
        subjects = prepared.truth.rows * scenario.data.subjects_per_row
        self.independent_rows = min(max(min(subjects, rows), 1), self.independent_draws)

    def received(self, outputs: Floats) -> Singles:
        """The words that arrive, under the same draws, if the nodes have these outputs."""
        return received_words(replace(self.hardware, outputs=outputs), self.words.shape[1])
