"""The proposal for independent events: lost words, flipped bits, impulses, and nodes that are down."""

from collections.abc import Sequence

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, kernel
from noisyvote_hw.importance.mixture import TARGETS, Draw, Mixture

_MAX_CHANCE = 0.995  # the highest probability that a component gives an event
_TINY = 1e-300


class EventProposal(Mixture):
    """A proposal for independent Bernoulli events at several places, such as nodes or bits.

    A *shape* gives the relative rates of the events at each place. For each shape there are components that expect 1,
    2, 4... events in an inference, and one that expects nearly all. The last `TARGETS` components are fitted to the
    pilot, and favour the places where it found harm. True probabilities (`chances`) broadcast to (places, inferences).
    """

    def __init__(self, chances: Floats, shapes: Sequence[Floats]) -> None:
        """If the places' true probabilities differ, each shape is used twice: as it is, and weighted by them."""
        self._chance = np.broadcast_to(np.atleast_2d(chances).max(axis=1), len(shapes[0]))
        if np.ptp(self._chance):
            shapes = [shape * own for own in (self._chance > 0, self._chance) for shape in shapes]
        raised = []  # each component's probability of an event at each place
        for shape in shapes:
            size = shape.sum() / shape.max()
            counts = [*2.0 ** np.arange(np.log2(size)), 0.5 * size, 0.75 * size, size - 0.3]
            usual = 1.5 * self._chance[shape > 0].min() * size  # the true distribution covers counts up to this
            raised += [shape * count / shape.sum() for count in np.unique(counts) if count > usual]
        places = len(shapes[0])
        unfitted = [np.full(places, 0.5 / places)] * TARGETS
        self._raised = self._limited(np.array([*raised, *unfitted]))
        super().__init__(1 + len(self._raised))

    def _limited(self, raised: Floats) -> Floats:
        """Clip probabilities to between the true ones and `_MAX_CHANCE`.

        If only some places can have events, the others get a negligible probability.
        """
        is_possible = (self._chance > 0) | (self._chance.max() == 0)
        return np.where(is_possible, np.minimum(np.maximum(raised, self._chance), _MAX_CHANCE), _TINY)

    def draw(self, rng: np.random.Generator, chances: Floats, inferences: int, is_pilot: bool) -> Draw:
        """Draw the events of some inferences. The draw's details are each event's place and inference."""
        chances = np.atleast_2d(chances)
        components = self.choose(rng, inferences)
        hazards = np.cumsum(-np.log1p(-self._raised), axis=1)
        log_odds = np.ascontiguousarray(np.log(self._raised / (1 - self._raised)).T)
        if (chances == chances[0]).all():
            places, columns, logs = _draw(rng, components, np.zeros(inferences) + chances[0], hazards, log_odds)
            return self.weigh(logs, is_pilot, places, columns)
        # The true probabilities differ from place to place, so each place is drawn by itself.
        proposed = np.where(components[:, None], self._raised[components - 1], chances.T)
        marks = rng.random((inferences, len(log_odds))) < proposed
        with np.errstate(divide="ignore"):
            true_logs = np.where(marks, np.log(chances.T), np.log1p(-chances.T)).sum(axis=1)
        logs = np.minimum((marks @ log_odds - hazards[:, -1]).T - true_logs, 700)
        columns, places = np.nonzero(marks)
        return self.weigh(np.vstack([np.zeros(inferences), logs]), is_pilot, places, columns)

    def marks(self, draw: Draw) -> Flags:
        """The events of a draw, (places, inferences)."""
        marks = np.zeros((self._raised.shape[1], len(draw.weights)), bool)
        marks[draw.details] = True
        return marks

    def learn(self, draws: list[tuple[Draw, Floats]]) -> None:
        """Update the shares, and fit each target's component to how often each place had an event in its failures."""
        super().learn(draws)
        size = self._raised.shape[1]
        changed = []
        for target in range(TARGETS):
            total = sum(importance[target].sum() for _, importance in draws)
            hits_by_draw = []
            for draw, importance in draws:
                places, columns = draw.details
                hits_by_draw.append(np.bincount(places, importance[target, columns], size))
            hits = np.sum(hits_by_draw, axis=0)
            if hits.sum() > 0:
                self._raised[target - TARGETS] = self._limited((hits + 0.1 * hits.mean()) / total)
                changed.append(target - TARGETS)
        self.try_out(changed)


@kernel
def _draw(
    rng: np.random.Generator, components: Ints, chances: Floats, hazards: Floats, log_odds: Floats
) -> tuple[Ints, Ints, Floats]:
    """Each event's place and inference, and the log of each component's density over the true one.

    The gaps between events are exponential on the scale of the cumulative hazard, so the cost is that of the events.
    """
    (raised, size), count = hazards.shape, 0
    places, columns = np.empty((2, size * len(components)), np.int64)
    logs, own = np.zeros((1 + raised, len(components))), np.empty(raised)
    chance = true_hazard = log_chance = -1.0
    for i, component in enumerate(components):
        if chances[i] != chance:
            chance, true_hazard, log_chance = chances[i], -np.log1p(-chances[i]), np.log(chances[i])
        first, at = count, -1
        for k in range(raised):
            own[k] = -hazards[k, size - 1]
        while True:
            if component:
                reached = (hazards[component - 1, at] if at >= 0 else 0) + rng.standard_exponential()
                at, end = at + 1, size
                while at < end:  # bisect for the first place whose cumulative hazard is beyond that
                    middle = (at + end) // 2
                    at, end = (at, middle) if hazards[component - 1, middle] > reached else (middle + 1, end)
            else:
                at += 1 + int(min(rng.standard_exponential() / true_hazard, size))
            if at >= size:
                break
            places[count], columns[count], count = at, i, count + 1
            for k in range(raised):
                own[k] += log_odds[at, k]
        hits = count - first
        true_log = (hits * log_chance if hits else 0) - ((size - hits) * true_hazard if hits < size else 0)
        for k in range(raised):
            logs[k + 1, i] = min(own[k] - true_log, 700.0)
    return places[:count].copy(), columns[:count].copy(), logs
