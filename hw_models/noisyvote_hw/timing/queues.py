"""Each node's queue, its link's delay and the combiner's deadline."""

import numpy as np

from noisyvote_hw.base import Floats, Ints, Singles, inlined, kernel, wide_vectors
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.signal import NEVER, TICKS_PER_S, Tile, Window, ticks
from noisyvote_hw.timing.delays import Delay
from noisyvote_hw.timing.section import Timing

NO_JOB = -1  # the service time of a node that is down


class Queues:
    """The stage of the signal path that erases the words that miss the deadline, and measures each latency.

    The combiner decides when every word is in, or else at the deadline. With no deadline it is taken to know which
    words are lost, and decides when the last of the others is in. `cycles`, (nodes, rows), holds the clock cycles that
    each node's model takes on each row. `age_s` is the hardware's age when the trial starts.
    """

    def __init__(
        self,
        timing: Timing,
        nodes: Ints,
        size: int,
        stream: Stream,
        age_s: float = 0,
        cycles: Floats | None = None,
        other_s: float = 0,
    ) -> None:
        self._timing = timing
        self._nodes = nodes
        self._size = size
        self._keys = {use: stream.child(use).keys(nodes) for use in ("compute", "link")}
        self._deadline = NEVER if timing.deadline_s is None else ticks(timing.deadline_s)
        self._other = ticks(other_s)  # which is added to the time that a device measures
        self._walks = None
        if timing.clock_hz is not None and cycles is not None:
            self._walks = np.minimum(np.rint(cycles[nodes] * (TICKS_PER_S / timing.clock_hz)), NEVER).astype(np.int64)
            timing = timing.with_walks(cycles.mean(axis=1))
        loads = timing.compute.means_s(size)[nodes] * timing.rate_hz if timing.compute else np.zeros(len(nodes))
        self._free_at = np.array([ticks(max(load - 1, 0) * age_s) for load in loads])  # an overloaded node's backlog

    def __call__(self, tile: Tile, window: Window) -> int:
        service = self._draw(self._timing.compute, "compute", tile)
        if self._walks is not None:
            _add_walks(service, tile.aligned(self._walks), tile.first_row)
        if tile.compute_ticks is not None:
            measured = tile.compute_ticks[self._nodes]
            service = np.where(measured < 0, service, measured + self._other)
        if tile.down is not None:
            service[tile.down[self._nodes]] = NO_JOB
        delays = serve(window.arrivals(tile.start, tile.stop), service, self._free_at)
        if self._timing.link:
            delays += self._draw(self._timing.link, "link", tile)
        late, tile.latency_ticks = _meet_deadline(tile.deviation, self._nodes, delays, self._deadline)
        tile.lossy |= late > 0
        return late

    def _draw(self, delay: Delay | None, use: str, tile: Tile) -> Ints:
        """Draw the `compute` or `link` delays of a tile in ticks, (nodes, inferences)."""
        if delay is None:
            return np.zeros((len(self._nodes), tile.width), np.int64)
        return delay.ticks(delay.means_s(self._size)[self._nodes], self._keys[use], tile.start, tile.stop)


@kernel
def _add_walks(service: Ints, walks: Ints, start: int) -> None:
    """Add each row's time in `walks`, (nodes, rows), to the service times from the row `start` on, up to NEVER."""
    for k in range(len(service)):
        done = 0
        while done < service.shape[1]:
            source, rest = walks[k, (start + done) % walks.shape[1] :], service[k, done:]
            for i in range(min(len(source), len(rest))):
                rest[i] += min(source[i], NEVER - rest[i])
            done += len(source)


@kernel
def serve(arrivals: Ints, service: Ints, free_at: Ints) -> Ints:
    """Turn each job's service time, in place, into its time from arrival to finish, by the Lindley recursion.

    `service` is (nodes, inferences). `free_at` holds the tick at which each node is next idle, and is updated. Each
    step depends on the one before, so three nodes are interleaved for speed. The last node is repeated to fill the last
    group.
    """
    last = len(free_at) - 1
    for a in range(0, last + 1, 3):
        b, c = min(a + 1, last), min(a + 2, last)
        jobs_a, jobs_b, jobs_c = service[a], service[b], service[c]
        free_a, free_b, free_c = free_at[a], free_at[b], free_at[c]
        for i in range(len(arrivals)):
            free_a, delay_a = _served(free_a, arrivals[i], jobs_a[i])
            free_b, delay_b = _served(free_b, arrivals[i], jobs_b[i])
            free_c, delay_c = _served(free_c, arrivals[i], jobs_c[i])
            jobs_a[i], jobs_b[i], jobs_c[i] = delay_a, delay_b, delay_c
        free_at[a], free_at[b], free_at[c] = free_a, free_b, free_c
    return service


@inlined
def _served(free: int, arrival: int, service: int) -> tuple[int, int]:
    """When a node is free again after this job, and the job's delay."""
    wait = max(free - arrival, 0)  # unlike max(free, arrival), this compiles to no branch
    if np.uint64(service) < np.uint64(NEVER - arrival - wait):
        return arrival + wait + service, wait + service
    return (free, 0) if service == NO_JOB else (NEVER, NEVER - arrival)


@kernel
def _meet_deadline(deviation: Singles, nodes: Ints, delays: Ints, deadline: int) -> tuple[int, Ints]:
    """Erase late words. Returns their number, and each inference's latency in ticks (-1 if it is never decided)."""
    wide_vectors()
    late, latency, so_far = 0, np.full(delays.shape[1], -1), np.empty(delays.shape[1], np.int64)
    given_up = -1 if deadline == NEVER else deadline
    for k, node in enumerate(nodes):
        row, delay = deviation[node], delays[k]
        so_far, latency = latency, so_far  # a maximum in place would compile to a slow masked store
        for i in range(len(row)):
            sent, on_time = row[i] == row[i], delay[i] <= deadline
            late += sent & ~on_time
            row[i] += np.float32(0 if on_time else np.nan)
            latency[i] = max(so_far[i], delay[i] if sent & on_time else given_up)
    return late, latency
