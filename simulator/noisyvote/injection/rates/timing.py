"""When upsets strike, and how long they stay in memory: until a scrub, whose phase is random, or the mission's end."""

import math
from typing import NamedTuple

import numpy as np

from noisyvote.design import Specification
from noisyvote_hw.base import Floats
from noisyvote_hw.faults.upset import Upset

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)


def exposure(shares: Floats, inferences: float | Floats) -> Floats:
    """The chance that an upset which spoils this share of the rows spoils at least one result before it is scrubbed.

    It is the mean of 1 - (1 - s)^m, over the number m of inferences left when it strikes at a random time.

    >>> exposure(np.array([0, 0.01, 1]), 1000).round(3).tolist()
    [0.0, 0.901, 1.0]
    """
    whole, rest = np.divmod(inferences, 1)
    spoilt = spoils(shares, whole)
    clean = spoilt / np.maximum(shares, 1e-300) * (1 - shares / 2) + (1 - spoilt) * (rest - shares * rest**2 / 2)
    to_first_order = shares * inferences / 2
    return np.where(to_first_order < 1e-7, to_first_order, 1 - clean / inferences)


def spoils(shares: Floats, inferences: Floats) -> Floats:
    """The chance of at least one spoilt result in a stay of this many inferences, the last of which may fall short."""
    whole, rest = np.divmod(inferences, 1)
    spoilt = -np.expm1(whole * np.log1p(-np.minimum(shares, 1 - 1e-16)))
    return np.asarray(spoilt + (1 - spoilt) * shares * rest)


def spoils_before_repair(shares: Floats, mean_inferences: Floats) -> Floats:
    """The chance of at least one spoilt result in an exponential stay, which starts at a random time.

    >>> spoils_before_repair(np.array([0, 0.01, 1]), np.array(100.0)).round(3).tolist()
    [0.0, 0.501, 0.995]
    """
    repaired = -np.expm1(-1 / mean_inferences)  # between two inferences
    return np.asarray(mean_inferences * repaired * shares / (repaired + (1 - repaired) * shares))


def quadrature(start: float, end: float) -> Floats:
    """The points and the weights with which to integrate over an interval, (2, points)."""
    return np.array([start + (end - start) * (_NODES + 1) / 2, (end - start) * _WEIGHTS / 2])


class Service(NamedTuple):
    """The times that FIT depends on. An infinite scrub period or mission stands for none."""

    rate_hz: float
    scrub_s: float
    mission_s: float

    @classmethod
    def of(cls, design: Specification, mission_s: float | None) -> "Service":
        return cls(design.timing.rate_hz, design.scrub_every_s or math.inf, mission_s or math.inf)

    @property
    def is_endless(self) -> bool:
        """Whether upsets stay for ever, so that the failure rate never settles."""
        return math.isinf(min(self.scrub_s, self.mission_s))

    def window(self, upset: Upset) -> tuple[float, float]:
        """When the fault acts. Without a mission, it is taken to act at all times."""
        if math.isinf(self.mission_s):
            return 0, math.inf
        return min(upset.onset_s, self.mission_s), min(upset.end_s or math.inf, self.mission_s)

    def active_share(self, upset: Upset) -> float:
        """The share of the mission in which the fault acts."""
        return 1 if math.isinf(self.mission_s) else upset.active_share(self.mission_s)

    def piling_s(self, upset: Upset) -> float:
        """The longest time over which the fault's strikes pile up."""
        onset, end = self.window(upset)
        return min(self.scrub_s, end - onset)

    def meeting_s(self, first: Upset, second: Upset) -> float:
        """The rate of ordered pairs of the two faults' strikes in one scrub period, if each strikes once a second."""
        if math.isinf(self.mission_s):
            return self.scrub_s

        def twice_integrated(gap_s: float) -> float:
            """The chance that no scrub falls in a gap, integrated twice over the gap."""
            near = min(abs(gap_s), self.scrub_s)
            return near**2 * (1 / 2 - near / self.scrub_s / 6) + (abs(gap_s) - near) * near / 2

        a, b = self.window(first)
        c, d = self.window(second)
        pairs = twice_integrated(b - c) - twice_integrated(b - d) - twice_integrated(a - c) + twice_integrated(a - d)
        return max(pairs, 0) / self.mission_s


class Stay:
    """The distribution of the time for which a strike of one fault stays in memory.

    A stay has a limit, which is the scrub period or else the time left in the mission. If a scrub comes first, the
    stay is uniform up to that limit, and otherwise it reaches it. The limits are averaged by Gauss-Legendre quadrature.
    """

    def __init__(self, service: Service, upset: Upset) -> None:
        self._service = service
        onset, end = service.window(upset)
        scrub_s = service.scrub_s
        self._limits_s = np.array([scrub_s])
        self._chances = np.ones(1)
        if service.mission_s - end < scrub_s and service.mission_s < math.inf:
            shortest = service.mission_s - end
            longest = min(service.mission_s - onset, scrub_s)
            late = min((longest - shortest) / (end - onset), 1)  # the strikes that the mission's end may cut short
            self._limits_s = np.append(shortest + (longest - shortest) * (_NODES + 1) / 2, longest)
            self._chances = np.append(late * _WEIGHTS / 2, 1 - late)

    @property
    def mean_s(self) -> float:
        if self._service.is_endless:
            return math.inf
        return float(self._chances @ (self._limits_s * (1 - self._limits_s / self._service.scrub_s / 2)))

    @property
    def unscrubbed(self) -> float:
        """The share of the strikes that no scrub finds before the mission ends."""
        if self._service.is_endless:
            return 1
        return float(self._chances @ (1 - self._limits_s / self._service.scrub_s))

    def spoils(self, shares: Floats) -> Floats:
        """The chance of at least one spoilt result, for an upset that spoils this share of the rows."""
        if self._service.is_endless:
            return np.sign(shares)
        inferences = self._limits_s * self._service.rate_hz
        is_scrubbed = self._limits_s / self._service.scrub_s
        each = np.asarray(shares)[..., None]
        chances = is_scrubbed * exposure(each, inferences) + (1 - is_scrubbed) * spoils(each, inferences)
        return np.asarray(chances @ self._chances)
