"""What the receiver gets during an injection, before the injected fault.

The links, the deadline and the faults that are simply present act. The faults that have a rate do not.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.injection.propagation import LinkMoves
from noisyvote.injection.responses import Reception, response_of
from noisyvote.scenario.schema.injected import is_condition
from noisyvote.simulation.engine import received_words, record
from noisyvote.simulation.paired_runs import EffectSelection
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.channels.base import require_separate_links
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.signal import EffectSite
from noisyvote_hw.system.hardware import HardwareSystem

_NOISY_COLUMNS = 1000  # the fewest inferences over which the links' noise is drawn


def noise_passes(rows: int) -> int:
    """How many times the links' noise is drawn for each row."""
    return math.ceil(_NOISY_COLUMNS / rows)


class Baseline:
    """The words that arrive with no fault injected, and each combiner's response to a change in them.

    `hardware` is the trial's, or a copy with fewer rows. The words have a *column* for each row and draw of the noise.
    `independent_draws` and `independent_rows` are the effective sample sizes of the noise and of the rows.
    """

    def __init__(self, prepared: PreparedTrial, hardware: HardwareSystem) -> None:
        require_separate_links(hardware.channels, "bit injection, and so FIT,")
        scenario, rows = prepared.scenario, hardware.rows
        self._present = tuple(fault.name for fault in hardware.faults if is_condition(fault) and not fault.is_inert)
        effects = EffectSelection.whole(hardware)._replace(faults=self._present)
        self.hardware = replace(effects.of(hardware), clocked=False)
        self._faults = _faults_by_node(hardware)
        self._has_links = effects.links
        is_noisy = effects.links or effects.deadline
        self.passes = noise_passes(rows) if is_noisy else 1
        self._refused = None if hardware.refused is None else np.tile(hardware.refused, self.passes)  # by column
        self.words, fades = record(self.hardware, rows * self.passes, {})

        is_disturbed = is_noisy or bool(self._present)
        centres = prepared.truth.centres
        reception = Reception(self.words, is_disturbed, prepared.task, centres, scenario.run.tolerance, fades)
        self.responses = []
        for rule, combiner in zip(prepared.design.rules, prepared.design.combiners, strict=True):
            own = reception
            if combiner.is_told_faults and self._present:
                own = reception._replace(words=record(self.hardware, rows * self.passes, {}, loses_faulty=True)[0])
            self.responses.append(response_of(rule, own, combiner.is_told_faults))

        # A state that lasts, such as a burst or a queue, makes neighbouring columns depend on each other.
        lasting = [channel.persistence(scenario.setting) for channel in self.hardware.channels if not channel.is_inert]
        spacing = max(2 * max([self.hardware.slowest_timing.persistence(), *lasting]), 1)
        draws = max(rows * self.passes / spacing, 1) if is_noisy else math.inf
        # A link that replays a capture has no more to show than that.
        acting = self.hardware.by_class[0].effects()
        captured = [effect.exposure(site, scenario.setting).observations for effect, site in acting]
        self.independent_draws = max(min([draws, *captured]), 1)
        # The rows of one subject depend on each other too.
        subjects = prepared.truth.rows * scenario.data.hold_out.subjects_per_row
        self.independent_rows = min(max(min(subjects, rows), 1), self.independent_draws)

    def received(self, outputs: Floats) -> Singles:
        """The words that arrive, under the same draws, if the nodes have these outputs."""
        return received_words(replace(self.hardware, outputs=outputs), self.words.shape[1])

    def present_on(self, node: int) -> list[Fault]:
        """The faults that are simply present on this node."""
        return [fault for fault, _ in self._faults[node] if fault.name in self._present]

    def is_dead(self, node: int) -> bool:
        """Whether the node is down throughout, and so neither sends nor flags anything."""
        return any(fault.stops_node for fault in self.present_on(node))

    def keeps_moves(self, node: int) -> bool:
        """Whether the word that arrives from this node moves just as far as its own does."""
        return not self.present_on(node) and (self._links is None or self._links.are_exact)

    def sent(self, node: int, words: Floats, flips: Mapping[str, int] | None = None) -> Floats:
        """What a node sends in place of these words. `flips` are masks of flipped bits, by their fault's path."""
        for fault, site in self._faults[node]:
            if fault.name in self._present:
                words = np.where(np.isnan(words), np.nan, fault.held(words[None], site)[0])
            elif flips and fault.path in flips:
                assert site.codec is not None
                owner = np.full(len(words), node)
                codes = site.codec.encode(words, owner)[0]
                words = words + (site.codec.decode(codes ^ flips[fault.path], owner) - site.codec.decode(codes, owner))
        return words

    def changes(self, place: int, node: int, columns: Ints, before: Floats, after: Floats) -> Iterator[Flags]:
        """For each combiner, whether its result differs in these columns if the node sends `after` for `before`."""
        moves, after = self._moves(place, node, columns, before, after)
        # A word that overflows its format can be NaN. The fault then loses a word or restores one, and moves none.
        overflows = np.flatnonzero(np.isnan(moves)) if self.hardware.codec else columns[:0]
        for response in self.responses:
            differs = response.changes(place, columns, moves)
            if len(overflows):
                centred = after[overflows] - self.hardware.centre
                differs[overflows] = response.changes_to(place, columns[overflows], centred)
            yield differs if self._refused is None else differs & ~self._refused[columns]

    def joint_changes(
        self, places: list[int], node: int, columns: Ints, before: Floats, after: Floats
    ) -> Iterator[Flags]:
        """As `changes`, for all of a node's words at once. `before` and `after` have a row for each of `places`."""
        words = np.empty_like(after)
        for at, place in enumerate(places):
            moves, decoded = self._moves(place, node, columns, before[at], after[at])
            np.add(self.words[place].take(columns), moves, out=words[at])
            if self.hardware.codec:  # a word that overflows its format is lost, or was so before
                np.copyto(words[at], decoded - self.hardware.centre, where=np.isnan(moves))
        for response in self.responses:
            differs = response.joint_changes(places, columns, words)
            yield differs if self._refused is None else differs & ~self._refused[columns]

    def arriving(self, place: int, node: int, before: Floats, after: Floats) -> Floats:
        """The word that arrives in each column if the node sends `after` for `before` there."""
        moves, after = self._moves(place, node, np.arange(len(before)), before, after)
        words = np.where(np.isnan(moves), after - self.hardware.centre, self.words[place] + moves)
        return words if self._refused is None else np.where(self._refused, np.nan, words)

    def _moves(self, place: int, node: int, columns: Ints, before: Floats, after: Floats) -> tuple[Floats, Floats]:
        """By how much the received words move, and `after` as the link decodes it."""
        if (links := self._links) is None:
            return after - before, after
        after, before = (links.decoded(place, node, columns, own) for own in (after, before))
        return links.scaled(place, columns, after - before), after

    @cached_property
    def _links(self) -> LinkMoves | None:
        if not self._has_links:
            return None
        if not self._present:
            return LinkMoves(self.hardware, self.words)
        links = replace(self.hardware, faults=())
        return LinkMoves(links, received_words(links, self.words.shape[1]))


def where_unequal(before: Floats, after: Floats) -> Flags:
    """Where two arrays of words differ. Two lost words do not."""
    return np.asarray((after != before) & ~(np.isnan(after) & np.isnan(before)))


def _faults_by_node(hardware: HardwareSystem) -> dict[int, list[tuple[Fault, EffectSite]]]:
    """Each node's faults in the order in which they act, with their sites narrowed to that node."""
    found = defaultdict(list)
    for fault, site in hardware.by_class[0].effects():
        if isinstance(fault, Fault):
            for at, node in enumerate(site.nodes.tolist()):
                own = slice(at, at + 1)
                found[node].append((fault, replace(site, nodes=site.nodes[own], places=site.places[own])))
    return found
