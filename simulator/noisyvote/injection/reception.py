"""The setting of an injection: the links are on, the faults are off, and the combiners are at the far end."""

import math
from dataclasses import replace

from noisyvote.design.preparation import PreparedTrial
from noisyvote.engine.simulation import received_words, record
from noisyvote.injection.responses import Reception, response_of
from noisyvote.simulation.paired_runs import EffectSelection
from noisyvote_hw.base import Floats, Singles
from noisyvote_hw.channels.base import require_separate_links
from noisyvote_hw.system.hardware import HardwareSystem

_NOISY_COLUMNS = 1000  # the fewest inferences over which the links' noise is drawn


def noise_passes(rows: int) -> int:
    """How often the links' noise is drawn for each row."""
    return -(-_NOISY_COLUMNS // rows)


class SoundLinks:
    """The words that fault-free nodes deliver, and each combiner's response to a change in them.

    `hardware` is the trial's, or that with fewer rows. The words have a column for each row and draw of the noise.
    """

    def __init__(self, prepared: PreparedTrial, hardware: HardwareSystem) -> None:
        require_separate_links(hardware.channels, "bit injection, and so FIT,")
        scenario, rows = prepared.scenario, hardware.rows
        sound = EffectSelection.whole(hardware)._replace(faults=())
        self.hardware, is_noisy = replace(sound.of(hardware), clocked=False), sound.links or sound.deadline
        self.has_links, self.passes = sound.links, noise_passes(rows) if is_noisy else 1
        self.words, fades = record(self.hardware, rows * self.passes, {})
        reception = Reception(
            self.words, is_noisy, prepared.task, prepared.truth.centres, scenario.run.tolerance, fades
        )
        pairs = zip(prepared.rules, scenario.combiners, strict=True)
        self.responses = [response_of(rule, reception, combiner.is_told_faults) for rule, combiner in pairs]
        lasting = [channel.persistence(scenario.setting) for channel in self.hardware.channels if not channel.is_inert]
        spacing = max(2 * max([self.hardware.slowest_timing.persistence(), *lasting]), 1)
        self.independent_draws = max(rows * self.passes / spacing, 1) if is_noisy else math.inf
        subjects = prepared.truth.rows * scenario.data.subjects_per_row
        self.independent_rows = min(max(min(subjects, rows), 1), self.independent_draws)

    def received(self, outputs: Floats) -> Singles:
        """The words that arrive, under the same draws, if the nodes have these outputs."""
        return received_words(replace(self.hardware, outputs=outputs), self.words.shape[1])
