"""The importance sampler of one trial, which holds each effect's proposal and multiplies their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, Singles
from noisyvote_hw.importance.aimed_fades import DecidingSum
from noisyvote_hw.importance.bit_errors import Decisions
from noisyvote_hw.importance.events import EventProposal
from noisyvote_hw.importance.mixture import TRUE_SHARE, Draw, Mixture
from noisyvote_hw.importance.noise import Boundaries, NoiseProposal
from noisyvote_hw.importance.rivals import RivalProposal
from noisyvote_hw.importance.rows import RowProposal
from noisyvote_hw.memory import Image
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal.clock import Window
from noisyvote_hw.signal.tile import Tile

T = TypeVar("T")
M = TypeVar("M", bound=Mixture)

STATE_INFERENCES = 32  # inferences that share one drawn state of memory, as evaluating a state is slow
_PAST_A_TIE = 1e-6  # a tie usually decides +1, so a positive sum must be taken a little past 0


@dataclass
class _TileDraws:
    """All that was drawn for one tile, by the effect's name. It is kept so that the paired runs can reuse it."""

    stop: int
    values: dict[str, Any] = field(default_factory=dict)
    draws: dict[str, Draw] = field(default_factory=dict)
    # By effect and class: the nodes, their own variances, and the factors that they share.
    noise: dict[tuple[str, int], tuple[Ints, Floats, Floats]] = field(default_factory=dict)
    down: dict[str, tuple[Ints, Floats]] = field(default_factory=dict)  # nodes, and the true chance at each inference


class Sampler:
    """The importance sampler that a trial's main run shares with its paired runs.

    The main run reaches each tile first and makes the draws, which the paired runs reuse. With many classes, an effect
    draws for all of an inference's words at once, when the first class's tile reaches it.

    `ranks` are the rows', as `RowProposal` takes them. `live` holds the indices of the nodes that are switched on,
    out of `size`. `images` are the memories of all classes.
    """

    def __init__(
        self, boundaries: Boundaries, ranks: Ints, live: Ints, size: int, classes: int = 1, images: Sequence[Image] = ()
    ) -> None:
        self._boundaries = boundaries
        self._row_proposal = RowProposal(ranks)
        self.live = live
        self._size = size
        self.classes = classes
        self.images = images
        self._waiting: list[Tile] = []  # tiles that get their noise once the last class's tile has come
        self._proposals: dict[str, Mixture] = {}
        self.unit = 1  # how many consecutive inferences share a draw
        self.start(Stream(()), is_pilot=False)

    def start(self, stream: Stream, is_pilot: bool) -> None:
        """Begin a run on this random stream. A pilot's draws are kept for `learn`."""
        self._stream = stream
        self._row_key = stream.child("rows").generator().integers(2**64, dtype=np.uint64)
        self._drawn_rows = 0, np.zeros(0, np.int64)  # the first inference of the latest window, and its rows
        self.is_pilot = is_pilot
        self._tiles: dict[int, _TileDraws] = {}  # by the tile's first inference
        # For each node, under the true distribution: the expected inferences for which it is down, and words it flags.
        self.down = np.zeros(self._size)
        self.flagged = np.zeros(self._size)

    def start_window(self, window: Window) -> Ints:
        """Draw the rows of a window, unless the main run has done so, and return them."""
        self._drawn_rows = window.start, self.rows(window.start, window.stop)
        return self._drawn_rows[1]

    def rows(self, start: int, stop: int) -> Ints:
        """The evaluation rows of these inferences."""
        first, drawn = self._drawn_rows
        if first <= start and stop <= first + len(drawn):
            return drawn[start - first : stop - first]
        return self._row_proposal.draw(self._row_key, start, stop)

    def row_weights(self, start: int, stop: int) -> Floats:
        """The factor that its row puts into the weight of each of these inferences."""
        return self._row_proposal.weights[self.rows(start, stop)]

    def proposal(self, name: str, make: Callable[[], M]) -> M:
        """An effect's proposal, which is made on first use and then lasts through the pilot and the trial."""
        if name not in self._proposals:
            self._proposals[name] = make()
        return self._proposals[name]  # type: ignore[return-value]

    def drawn(self, name: str, tile: Tile, draw: Callable[[np.random.Generator], tuple[T, Draw]]) -> T:
        """What the effect `name` does to the tile.

        Only the first request calls `draw`, which also returns the weights.
        """
        kept = self._of(tile)
        if name not in kept.values:
            kept.values[name], kept.draws[name] = draw(self._stream.child(name, tile.start).generator())
        return kept.values[name]

    def derived(self, key: str, tile: Tile, make: Callable[[np.random.Generator], T]) -> T:
        """Cache under this key a value that `make` derives from an effect's draw for this tile.

        Any random choices in `make` follow the true distribution, so they need no weight.
        """
        kept = self._of(tile)
        if key not in kept.values:
            kept.values[key] = make(self._stream.child(key, tile.start).generator())
        return kept.values[key]

    def events(self, name: str, tile: Tile, places: int, chances: Floats | float) -> Flags:
        """Draw independent events, (places, inferences), whose true probabilities broadcast to that shape."""
        true = np.atleast_2d(chances)
        proposal = self.proposal(name, lambda: EventProposal(true, [np.ones(places)]))

        def draw(rng: np.random.Generator) -> tuple[Flags, Draw]:
            found = proposal.draw(rng, true, tile.width, self.is_pilot)
            return proposal.marks(found), found

        return self.drawn(name, tile, draw)

    @property
    def linear_decisions(self) -> int:
        """The number of sums, of words or of votes, whose sign is a combiner's decision. Many classes have none."""
        if self.classes != 1:
            return 0
        return len(self._boundaries.sums) + len(self._boundaries.varying) + self._boundaries.has_others

    def dissents(self, tile: Tile, nodes: Ints) -> Flags:
        """Which of these nodes' words differ in sign from the sum of all words, (nodes, inferences).

        All are False if no weighted sum decides between two classes.
        """
        if not self.linear_decisions:
            return np.zeros((len(nodes), tile.width), bool)
        words = np.nan_to_num(tile.words(self.live))
        return np.asarray(words[np.searchsorted(self.live, nodes)] * np.sign(words.sum(axis=0)) < 0)

    def decisions(self, tile: Tile, nodes: Ints) -> Decisions:
        """The margin of each deciding sum in this tile, and how the words of these nodes affect it."""
        if not self.linear_decisions:
            shape = tile.width, self.classes * len(nodes)
            return Decisions(np.zeros((0, tile.width)), np.zeros((0, *shape)), np.zeros(shape, bool))
        words = np.nan_to_num(tile.words(self.live))
        sums = self._boundaries.sums
        fixed_weights = np.repeat(sums[:, :-1, None], tile.width, axis=2)
        weights = np.vstack([fixed_weights, self._boundaries.weights_in(tile)])
        scores = np.einsum("knw,nw->kw", weights, words)
        scores[: len(sums)] += sums[:, -1:]  # the intercepts
        places = np.searchsorted(self.live, nodes)
        voted = None
        if self._boundaries.has_others:
            weights = np.vstack([weights, np.ones((1, *words.shape))])
            scores = np.vstack([scores, np.sign(words).sum(axis=0)])
            voted = np.ascontiguousarray(words[places].T)
        margins = np.abs(scores) * np.where(scores < 0, 1 - _PAST_A_TIE, 1 + _PAST_A_TIE)
        against = weights[:, places] * np.where(scores < 0, 1, -1)[:, None]
        dissents = (words[places] < 0) != (words.sum(axis=0) < 0)
        return Decisions(margins, np.ascontiguousarray(against.swapaxes(1, 2)), np.ascontiguousarray(dissents.T), voted)

    def deciding_sums(self, tile: Tile, nodes: Ints, inverse_fades: Singles) -> list[DecidingSum]:
        """The deciding sums, with the weights that these nodes have at each of some fades, (nodes, fades)."""
        places = np.searchsorted(self.live, nodes)
        count = inverse_fades.shape[1]
        found = [DecidingSum(own[:-1], own[-1], np.tile(own[places, None], count)) for own in self._boundaries.sums]
        if self._boundaries.has_others:
            found.append(DecidingSum(np.ones(len(self.live)), 0, np.ones(inverse_fades.shape), is_vote=True))

        # Weights that follow the fades are probed with one link faded at a time, and in the last column with none.
        links, columns = np.repeat(np.arange(len(nodes)), count), np.arange(inverse_fades.size)
        scales = np.ones((self._size, len(columns) + 1), np.float32)
        scales[nodes[links], columns] = inverse_fades.ravel()
        probe = Tile(tile.nominal, 0, np.zeros_like(scales), noise_scale=scales)
        for weights in self._boundaries.weights_in(probe):
            unfaded = weights[:, -1]
            faded = weights[places[links], columns]
            # The others' weights make up for the faded one's. No decision depends on that common factor.
            others_before = np.abs(unfaded).sum() - np.abs(unfaded[places[links]])
            others_after = np.abs(weights[:, :-1]).sum(axis=0) - np.abs(faded)
            factors = np.divide(others_before, others_after, out=np.ones(len(faded)), where=others_after > 0)
            found.append(DecidingSum(unfaded, 0, (faded * factors).reshape(inverse_fades.shape)))
        return found

    def declare_noise(
        self, name: str, tile: Tile, nodes: Ints, variances: Floats, shared: Floats | None = None
    ) -> None:
        """Register Gaussian noise on these nodes, for `add_noise` to draw.

        `variances`, (nodes, 1 or inferences), are those of each link's independent noise. `shared`, (nodes, factors),
        holds the loadings on standard normal factors that the links have in common.
        """
        if shared is None:
            shared = np.zeros((len(nodes), 0))
        self._of(tile).noise[name, tile.class_index] = nodes, variances, shared

    def declare_down(self, name: str, tile: Tile, nodes: Ints, chances: Floats) -> None:
        """Record the true probability that these nodes are down at each inference, for the energy that they save."""
        self._of(tile).down[name] = nodes, chances

    def add_noise(self, tile: Tile, _: Window) -> int:
        """Draw and add all declared Gaussian noise at once. This is the last stage of a signal path with channels."""
        if not self._of(tile).noise:
            return 0
        self._waiting.append(tile)
        if len(self._waiting) == self.classes:
            tiles, self._waiting = self._waiting, []
            for own, noise in zip(tiles, self.drawn("noise", tile, partial(self._draw_noise, tiles)), strict=True):
                own.deviation[self.live] += noise
        return 0

    def _draw_noise(self, tiles: list[Tile], rng: np.random.Generator) -> tuple[Floats, Draw]:
        """Draw the noise on the live nodes, (classes, nodes, inferences), and its weights."""
        tile = tiles[0]
        live = self.live
        variances = np.zeros((self.classes, self._size, tile.width))
        factors = []
        for (_, class_index), (nodes, own, shared) in self._of(tile).noise.items():
            variances[class_index, nodes] += own
            if class_index == 0:
                factors.append(np.zeros((self._size, shared.shape[1])))
                factors[-1][nodes] = shared
        scales = np.ones((len(live), tile.width)) if tile.noise_scale is None else tile.noise_scale[live].astype(float)
        deviations = np.sqrt(variances.take(live, axis=1))
        shared = np.hstack(factors)[live]
        varying = self._boundaries.weights_in(tile)
        if self.classes > 1:
            words = np.array([of_class.words(live) for of_class in tiles])
            rivals = self.proposal("noise", lambda: RivalProposal(self._boundaries))
            return rivals.draw(rng, words, deviations, shared, scales, varying, self.is_pilot)
        proposal = self.proposal("noise", lambda: NoiseProposal(self._boundaries))
        noise, draw = proposal.draw(rng, tile.words(live), deviations[0], shared, scales, varying, self.is_pilot)
        return noise[None], draw

    def _of(self, tile: Tile) -> _TileDraws:
        return self._tiles.setdefault(tile.start, _TileDraws(tile.stop))

    def edges(self, window: Window) -> set[int]:
        """The inferences at which the main run cut this window into tiles. The paired runs must cut it alike."""
        return {
            at for start, kept in self._tiles.items() for at in (start, kept.stop) if window.start < at < window.stop
        }

    def weights(self, window: Window) -> Floats:
        """The weight of each inference of a window that has been drawn."""
        weights = self.row_weights(window.start, window.stop)
        for start, kept in self._tiles.items():
            if start >= window.start:
                for draw in kept.draws.values():
                    weights[start - window.start : kept.stop - window.start] *= draw.weights
        return weights

    def finish_window(self) -> None:
        """Forget the draws once the run and its paired runs have used them. A pilot keeps what it learns from."""
        for start, kept in list(self._tiles.items()):
            if kept.down:
                up = np.ones((self._size, kept.stop - start))
                for nodes, chances in kept.down.values():
                    up[nodes] *= 1 - chances
                self.down += (1 - up).sum(axis=1)
            self._tiles[start] = _TileDraws(kept.stop, draws=kept.draws)
        if not self.is_pilot:
            self._tiles.clear()

    def learn(self, importance: Floats) -> None:
        """Adapt every proposal to a round of the pilot. `Mixture.learn` describes `importance`."""
        self._row_proposal.learn(self.rows(0, importance.shape[1]), importance.sum(axis=0))
        for name, proposal in self._proposals.items():
            tiles = [(start, kept) for start, kept in self._tiles.items() if name in kept.draws]
            if draws := [(kept.draws[name], importance[:, start : kept.stop]) for start, kept in tiles]:
                proposal.learn(draws)

    @property
    def rounds(self) -> int:
        """The number of pilot rounds that the slowest proposal needs to adapt."""
        return max((proposal.rounds for proposal in self._proposals.values()), default=Mixture.rounds)

    @property
    def largest_weight(self) -> float:
        """An upper bound on the weight of any inference."""
        true_shares = [max(proposal.shares[0], TRUE_SHARE) for proposal in self._proposals.values()]
        return float(self._row_proposal.weights.max() / np.prod(true_shares))
