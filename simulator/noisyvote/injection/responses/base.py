"""What every response is given and answers, and the responses that hold for any rule."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyvote.combiners import Rule
from noisyvote.tasks import Centres, Task
from noisyvote.tasks.binary import tied_score
from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.signal.tile import KnownFades

MOST_WORDS = 2**19  # that are combined in one call


class Reception(NamedTuple):
    """What the receiver gets with no fault injected, and what counts as another result."""

    words: Singles  # centred, (live nodes, columns), or those of each of many classes in turn; NaN where lost
    is_disturbed: bool  # whether the links, a deadline or a fault that is simply present act on them
    task: Task
    centres: Centres
    tolerance: float
    fades: KnownFades | None = None

    @property
    def harmless_shift(self) -> float:
        """How far a score can move and be sure to give the same result. Any move at all may change a decision."""
        return 0 if self.task.has_classes else self.tolerance


class Response:
    """The response of any rule, found by combining all the words again. A `place` is an index into the live nodes."""

    def __init__(self, rule: Rule, reception: Reception) -> None:
        self._rule = rule.fresh(remembers=False)
        self._reception = reception

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        """Whether the result differs in each of these columns, when the word that arrived there moves by so much."""
        return self.changes_to(place, columns, self._reception.words[place, columns] + moves)

    def masks(self, place: int, move: Floats, keeps_sign: Flags) -> Flags:
        """Whether the result is sure to stay the same on every input, if the sent word moves by at most `move`."""
        return move == 0

    def changes_to(self, place: int, columns: Ints, words: Floats) -> Flags:
        """Whether the result differs in each of these columns when this word arrives there, or none if it is NaN."""
        return self._recombined([place], columns, words[None])

    def joint_changes(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        """As `changes_to`, for all the words of one node, (classes, columns)."""
        return self._recombined(places, columns, words)

    def _recombined(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        received = self._reception.words
        changed = np.empty(len(columns), bool)
        step = max(MOST_WORDS // len(received), 1)
        known = self._reception.fades if self._rule.uses_fades else None
        for part in (slice(first, first + step) for first in range(0, len(columns), step)):
            altered = received.take(columns[part], axis=1)
            altered[places] = words[:, part]
            fades = known.of(columns[part]) if known else None
            changed[part] = self._differ(self._combined(altered, fades), self._combined_intact[columns[part]])
        return changed

    def changes_with(self, words: Singles) -> Flags:
        """Whether the result differs in each column when all these words arrive, of which any may be changed."""
        return self._differ(self._combined(words, self._reception.fades), self._combined_intact)

    @cached_property
    def _combined_intact(self) -> Singles:
        return self._combined(self._reception.words, self._reception.fades)

    def _combined(self, words: Singles, fades: KnownFades | None) -> Singles:
        found = self._rule.for_fades(fades).combine(words, 0, self._reception.centres)
        return np.where(found == 0, np.float32(tied_score(self._rule.tie)), found)

    def _differ(self, results: np.ndarray, intact: np.ndarray) -> Flags:
        return self._reception.task.differ(results, intact, self._reception.tolerance)


class Told(Response):
    """The response of a combiner that is told which words are faulty, and so drops the word whatever its value."""

    _known: tuple[int, Flags] | None = None  # the last place asked for, and the columns that its loss changes

    def changes(self, place: int, columns: Ints, moves: Floats) -> Flags:
        return self.changes_to(place, columns, moves)

    def changes_to(self, place: int, columns: Ints, words: Floats) -> Flags:
        if self._known is None or self._known[0] != place:
            every = np.arange(self._reception.words.shape[1])
            self._known = place, super().changes_to(place, every, np.full(len(every), np.nan))
        return self._known[1][columns]

    def joint_changes(self, places: list[int], columns: Ints, words: Floats) -> Flags:
        return self.changes_to(places[0], columns, words[0])

    def changes_with(self, words: Singles) -> Flags:
        return super().changes_with(np.where(words == self._reception.words, words, np.float32(np.nan)))
