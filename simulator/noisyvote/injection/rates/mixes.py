"""The search for the cheapest mix of protections whose FIT keeps to the requirements.

A verdict rests on an upper limit, which is not a sum over the nodes' banks of memory. So the limit under each
protection is shared out among the banks, the mixes that keep to the budgets by those shares are proposed in order of
cost, and each one's own limit is worked out until one passes.

The mix that is named passes, fits the hardware, and leaves the other sites their share. With more than eight nodes a
slightly cheaper one may exist. A protection also takes time, so run the mix to judge the other requirements.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import scipy

from noisyvote.analysis.failure_rates.memory import MemorySite
from noisyvote.analysis.intervals import Estimate
from noisyvote.design.specification import Specification, specification_of
from noisyvote.injection.memory.strikes import PROTECTIONS
from noisyvote.injection.memory.tallies import InjectionPart
from noisyvote.injection.nodes.events import Company
from noisyvote.injection.rates.memory import RateModel
from noisyvote.injection.rates.timing import Service
from noisyvote.scenario.schema.injected import upsets_of
from noisyvote.scenario.schema.prices import Prices
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.cases import Case
from noisyvote.store.records.injection import Triple
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.protection import FitBudget, ProtectionMix
from noisyvote_hw.base import Flags, Floats, Ints
from noisyvote_hw.memory.protection import copies

_MOST_FREE = 8  # nodes whose protections are tried in all combinations
_SLACK = 1.25  # by which the shares may pass a budget, as a mix's own limit can be below their sum
_IN_TURN = 256  # mixes that are tried in order of cost, unless the nodes are too many to order them
_ROUNDS = 8  # of proposals
_IN_A_ROUND = 3  # mixes that are tried in each round, where they are not tried in order


def cheapest_mix(
    scenario: Scenario, plan: PointPlan, flips: Mapping[Case, InjectionPart], budgets: Sequence[FitBudget]
) -> ProtectionMix:
    """The mix with the lowest price, or else the fewest bits, among those that fit the processors and devices."""
    if min(budget.fit for budget in budgets) < 0:
        return ProtectionMix(protections=[])
    search = _Search(scenario, plan, flips, budgets)
    all_alike = [np.full(len(search.bits), code) for code in range(len(PROTECTIONS))]
    uniform = list(filter(search.passes, all_alike))
    passing = [*uniform, *search.proposed()]
    if not passing:
        return ProtectionMix(protections=[])
    best = min(passing, key=search.cost)
    best = np.where(search.is_live, best, 0)  # a node that is switched off needs none
    return ProtectionMix(
        protections=[PROTECTIONS[code] for code in best],
        bits=_chosen(search.bits, best).sum(),
        judged=tuple(search.judged(best)),
        uniform=PROTECTIONS[min(uniform, key=search.cost)[0]] if uniform else None,
    )


class _Search:
    """One search. A mix holds each bank's index into PROTECTIONS, and a table has the shape (banks, protections)."""

    def __init__(
        self, scenario: Scenario, plan: PointPlan, flips: Mapping[Case, InjectionPart], budgets: Sequence[FitBudget]
    ) -> None:
        injection = flips[plan.fit_cases.first]  # whose design the costs are for
        design = specification_of(scenario)
        self._upsets = upsets_of(scenario)
        self._service = Service.of(design, scenario.run.mission_s)
        self._company = Company.of(scenario)
        self._flips = flips
        self._grids = [MemorySite(plan).grid(budget.basis) for budget in budgets]
        self._budgets = budgets
        size = len(design.protections)
        self._limits = np.array([budget.fit for budget in budgets])
        self.bits = np.column_stack([injection.bits(size, code) for code in PROTECTIONS])
        self.is_live = np.any([each.bits(size, "none") for each in flips.values()], axis=0)  # in any training
        self._costs = _costs(design, scenario.prices, injection, self.bits)
        self._words = np.outer(injection.totals(size, lambda tally: tally.words), list(map(copies, PROTECTIONS)))
        node_words = design.processor.words if design.processor else None
        self._is_held = self._words <= (node_words or np.inf)
        holders = [(device.placed(design.size), device.capacity.words) for device in scenario.devices]
        if design.bank_names:  # a node's banks must also fit it together
            holders += [([node], node_words) for node in range(design.size)]
        owners = np.arange(size)[:, None] % design.size
        self._devices = [(np.where(np.isin(owners, nodes), self._words, 0), most) for nodes, most in holders if most]
        self._judged: dict[bytes, list[Triple]] = {}

    def cost(self, mix: Ints) -> float:
        return float(_chosen(self._costs, mix).sum())

    def judged(self, mix: Ints) -> list[Triple]:
        key = mix.tobytes()
        if key not in self._judged:
            self._judged[key] = self._over_cases(self._models(mix))
        return self._judged[key]

    def passes(self, mix: Ints) -> bool:
        fits = _chosen(self._is_held, mix).all() and all(_chosen(own, mix).sum() <= most for own, most in self._devices)
        return bool(fits and (self._highs(mix) <= self._limits).all())

    def proposed(self) -> Iterator[Ints]:
        """Yield mixes that pass.

        With few nodes, all mixes are tried in order of cost. Otherwise each round corrects the bounds on the shares by
        the true limits of its last mix, with a margin that doubles from round to round.
        """
        shares = self._shares()
        bounds = self._limits * _SLACK
        loads = np.array([*shares, *(words for words, _ in self._devices)])
        held = [most for _, most in self._devices]
        is_allowed = self._is_held & (self.is_live[:, None] | (np.arange(len(PROTECTIONS)) == 0))
        for round_ in range(_ROUNDS):
            is_in_turn = round_ == 0 and np.count_nonzero(self.is_live) <= _MOST_FREE
            most = _IN_TURN if is_in_turn else _IN_A_ROUND
            mixes = cheapest_choices(self._costs, loads, np.append(bounds, held), is_allowed, most)
            passing = list(islice(filter(self.passes, mixes), 1))
            yield from passing
            if not len(mixes) or (is_in_turn and (passing or len(mixes) < most)):
                return
            highs = self._highs(mixes[-1])
            summed = np.array([_chosen(own, mixes[-1]).sum() for own in shares])
            fitted = self._limits * summed / np.where(highs > 0, highs, 1) * (1 - 2.0 ** (round_ - _ROUNDS - 3))
            bounds = np.where(summed * highs > 0, np.minimum(fitted, self._limits * _SLACK), bounds)

    def _highs(self, mix: Ints) -> Floats:
        return np.array(self.judged(mix))[:, 2]

    def _models(self, mix: Ints) -> dict[Case, RateModel]:
        codes = [PROTECTIONS[code] for code in mix]
        cases = {case for grid in self._grids for case in grid.cases}
        return {
            case: RateModel(self._flips[case].pooled(codes), self._upsets, self._service, self._company)
            for case in cases
        }

    def _over_cases(self, models: Mapping[Case, RateModel], with_overlap: bool = True) -> list[Triple]:
        """Each budget's figure, put together from the cases as a verdict does."""
        found: list[Triple] = []
        for budget, grid in zip(self._budgets, self._grids, strict=True):
            own = [models[case] for case in grid.cases]
            estimates = [Estimate(*model.judged(budget, with_overlap)) for model in own]
            for_new_rows = [estimate.high for estimate in estimates]
            if budget.basis == "rows":
                for_new_rows = [model.judged(budget._replace(basis="field"), with_overlap)[2] for model in own]
            found.append(grid.spread(estimates, for_new_rows).interval)
        return found

    def _shares(self) -> Floats:
        """Each node's share of the upper limit under each protection, as a table for each budget.

        A node has its own FIT, and a part of the limit's margin in proportion to the harm that its flips could add.
        """
        size = len(self.bits)
        shares = np.zeros((len(self._budgets), *self.bits.shape))
        by_bank = {case: flips.by_bank(size) for case, flips in self._flips.items()}
        for code in range(len(PROTECTIONS)):
            models = self._models(np.full(size, code))
            judged = self._over_cases(models, with_overlap=False)
            for own, budget, grid, (value, _, high) in zip(shares, self._budgets, self._grids, judged, strict=True):
                each = [models[case].by_bank(budget.outcome, by_bank[case], size) for case in grid.cases]
                values, ceilings = np.mean(each, axis=0)
                room = np.maximum(ceilings - values, 0)
                if not room.any():  # the margin is then that of the trainings
                    room = values
                own[:, code] = value * values / (values.sum() or 1) + (high - value) * room / (room.sum() or 1)
        return shares


def _costs(design: Specification, prices: Prices | None, injection: InjectionPart, bits: Ints) -> Floats:
    """The part of the price that each node's protection changes. Bits break ties, and stand in for no prices."""
    energy = design.energy
    processor = design.processor
    service = Service.of(design, mission_s=None)
    if prices is None:
        return bits.astype(float)
    costs = prices.bit * bits * (1.0 if np.isinf(service.scrub_s) else 2.0)  # a scrubber needs an intact copy
    if energy:
        reads = np.zeros(len(bits))
        for run in injection.words:
            reads[run.bank] += run.harmed[-1, :, -1] @ run.weights / injection.sample.columns
        cycles = [processor.checking_cycles(code) if processor else 0 for code in PROTECTIONS]
        scrubbed = bits / (service.scrub_s * service.rate_hz)
        costs += prices.energy_j * (energy.scrub_j_per_bit * scrubbed + energy.cycle_j * np.outer(reads, cycles))
    return costs / (costs.max() or 1) + 1e-6 * bits / bits.max()


def _chosen(table: np.ndarray, mix: Ints) -> np.ndarray:
    """Each node's entry of the table under this mix."""
    return table[np.arange(len(mix)), mix]


def cheapest_choices(costs: Floats, loads: Floats, bounds: Floats, is_allowed: Flags, most: int) -> Ints:
    """Solve a multiple-choice knapsack problem: one choice for each item, at the least cost, within some bounds.

    Returns up to `most` solutions, (solutions, items), the cheapest first.

    `costs` and `is_allowed` have the shape (items, choices), and `loads` has such a table for each bound. Up to
    `_MOST_FREE` items the answer is exact. With more, the linear relaxation settles all but the least certain ones.

    >>> costs, loads = np.array([[0.0, 1], [0, 3]]), np.array([[[4.0, 0], [5, 0]]])
    >>> cheapest_choices(costs, loads, np.array([5.0]), np.ones((2, 2), bool), 2).tolist()
    [[1, 0], [0, 1]]
    """
    is_allowed = is_allowed & (loads <= bounds[:, None, None]).all(axis=0)
    loads = np.where(is_allowed, loads, 0) / np.where(bounds > 0, bounds, 1)[:, None, None]
    items, choices = costs.shape
    reduced = costs if items <= _MOST_FREE else _reduced_costs(costs, loads, is_allowed)
    if reduced is None or not is_allowed.any(axis=1).all():
        return np.zeros((0, items), np.int64)
    reduced = np.where(is_allowed, reduced, np.inf)
    settled = reduced.argmin(axis=1)
    best, second = np.sort(reduced, axis=1)[:, :2].T
    order = np.argsort(second - best, kind="stable")
    free, rest = order[:_MOST_FREE], order[_MOST_FREE:]
    tried = np.indices((choices,) * len(free)).reshape(len(free), -1).T
    totals = loads[:, free, tried].sum(axis=2) + loads[:, rest, settled[rest]].sum(axis=1, keepdims=True)
    tried = tried[is_allowed[free, tried].all(axis=1) & (totals <= 1).all(axis=0)]
    tried = tried[np.argsort(costs[free, tried].sum(axis=1), kind="stable")[:most]]
    solutions = np.tile(settled, (len(tried), 1))
    solutions[:, free] = tried
    return solutions


def _reduced_costs(costs: Floats, loads: Floats, is_allowed: Flags) -> Floats | None:
    """The costs with each load priced as in the linear relaxation, for bounds of 1; None if that has no solution."""
    items, choices = costs.shape
    costs = costs / (costs.max() or 1)
    one_each = scipy.sparse.kron(scipy.sparse.eye(items), np.ones((1, choices)))
    limits = np.column_stack([np.zeros(costs.size), np.where(is_allowed.ravel(), np.inf, 0)])
    found = scipy.optimize.linprog(
        costs.ravel(), loads.reshape(len(loads), -1), np.ones(len(loads)), one_each, np.ones(items), limits
    )
    return costs - np.tensordot(found.ineqlin.marginals, loads, 1) if found.success else None
