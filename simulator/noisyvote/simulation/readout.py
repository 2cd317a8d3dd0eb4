"""The scorer's side of the receiver: it hands over the words, and turns the outputs into results."""

from collections.abc import Sequence

import numpy as np

from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.combiners.linear_bank import LinearBank
from noisyvote.design import PreparedTrial
from noisyvote.simulation.fixed_readout import FixedReadout
from noisyvote.simulation.receiver import Receiver, decide
from noisyvote_hw.base import Singles
from noisyvote_hw.signal import MAX_WIDTH, Tile, repeated
from noisyvote_hw.signal.tile import KnownFades
from noisyvote_hw.system.hardware import HardwareSystem


class Readout:
    """Holds the targets and the fault mask, which the receiver never sees. Only `oracle` has faulty words removed.

    Rules that declare a linear form are computed together from their weights, and their own code is not run. With
    many classes a rule scores each class from that class's words, and the largest score decides. Rules in fixed point
    have a readout of their own.
    """

    def __init__(self, prepared: PreparedTrial, hardware: HardwareSystem) -> None:
        task, truth, words = prepared.task, prepared.truth, hardware.nominal_observations.words
        self.receiver = Receiver(prepared.design.rules, truth.centres, classes=task.words)
        self.size = len(prepared.design.rules)
        self._told = [combiner.is_told_faults for combiner in prepared.design.combiners]
        self.needs_fault_mask = any(self._told)
        self._live = hardware.live_observations
        # A regressor's result is held as its error: the prediction minus this origin.
        self._origins = None if task.has_classes else truth.tiled_targets
        rules = self.receiver.rules
        # The rules fall into three groups, by index: linear forms, rules in fixed point, and all others.
        forms = {k: form for k, rule in enumerate(rules) if (form := rule.linear_form) and not self._told[k]}
        self._fixed = {k: rule for k, rule in enumerate(rules) if isinstance(rule, FixedRule)}
        self._others = [k for k in range(self.size) if k not in forms and k not in self._fixed]
        self._fixed_readout = FixedReadout(self._fixed, hardware, truth.origins) if self._fixed else None
        self._bank = LinearBank(forms, hardware.live_observations, hardware.nominal.centre) if forms else None
        if self._bank:
            on_rows = hardware.of_live_observations(words), truth.targets
            table = [task.linear_results(form.weights, form.intercept, form.tie, *on_rows) for form in forms.values()]
            self._tables = [repeated(part) for part in np.hsplit(np.array(table), task.words)]
            self._limits = self._bank.close_call_limits(words)
        self._scores = np.empty((self.size, task.words, MAX_WIDTH), np.float32)

    def combine(self, tiles: Sequence[Tile], results: Singles, column: int) -> None:
        """Write each combiner's results into its row, from this column on."""
        if len(tiles) > 1:
            self._decide(tiles, results[:, column : column + tiles[0].width])
        else:
            self._score(tiles[0], results, column)
        if self._fixed_readout:
            self._fixed_readout.combine(tiles, results[:, column : column + tiles[0].width])

    def _score(self, tile: Tile, results: Singles, column: int) -> None:
        """Write the results for regression or two classes, where each node sends one word."""
        self._weigh(tile, results, column)
        if self._bank and self._origins is None:
            sent = tile.deviation, tile.first_row, tile.nominal.words
            self._bank.settle_close_calls(*sent, self._limits, results, column)
        if self._others:
            words = tile.received(self._live)
            origins = 0 if self._origins is None else tile.aligned(self._origins)[tile.first_row :][: tile.width]
            for k in self._others:
                outputs = self.receiver.outputs(k, self._given(k, words, tile), tile.start, self._fades(k, tile))
                results[k, column : column + tile.width] = outputs - origins

    def _decide(self, tiles: Sequence[Tile], decisions: Singles) -> None:
        """Write the decisions among many classes, from one tile for each class."""
        side_by_side = self._scores.reshape(self.size, -1)
        for tile in tiles:
            self._weigh(tile, side_by_side, tile.class_index * MAX_WIDTH)
        words = np.empty((len(tiles), len(self._live), tiles[0].width), np.float32)
        if self._others:
            for tile in tiles:
                words[tile.class_index] = tile.received(self._live)
        for k in range(self.size):
            if k in self._others:
                given = self._given(k, words, tiles[0])
                scores = self.receiver.scores(k, given, tiles[0].start, self._fades(k, tiles[0]))
                decide(scores, decisions[k])
            elif k not in self._fixed:
                decide(self._scores[k], decisions[k])

    def _weigh(self, tile: Tile, results: Singles, column: int) -> None:
        """Write the linear rules' results: their tabulated nominal results, plus the weighted deviations."""
        if self._bank:
            table = tile.aligned(self._tables[tile.class_index])
            centred = tile.centred if tile.lossy else None
            self._bank.weigh(tile.deviation, tile.first_row, table, centred, results, column)

    def _fades(self, k: int, tile: Tile) -> KnownFades | None:
        return tile.known_fades(self._live) if self.receiver.rules[k].uses_fades else None

    def _given(self, k: int, words: Singles, tile: Tile) -> Singles:
        """The words as combiner k gets them."""
        if self._told[k] and tile.altered is not None:
            return np.where(tile.altered[self._live], np.float32(np.nan), words)
        return words
