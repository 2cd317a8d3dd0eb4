"""Which nodes are worth protecting, and how much FIT the requirements leave to the model's memory."""

from typing import Literal, NamedTuple

from noisyvote.analysis.failure_rates.fmeda import Fmeda
from noisyvote.store.records.injection import InjectionResult
from noisyvote.store.records.protection import FitBudget


class NodeGain(NamedTuple):
    """What each protection does for one node, compared with no protection."""

    node: int
    bits: int  # without protection
    fit_silent: float  # without protection
    removed_per_bit: dict[str, float]  # by protection: the silent FIT that it removes for each bit that it adds


def ranked_nodes(injection: InjectionResult, k: int) -> list[NodeGain]:
    """The nodes that are switched on, led by the one where an added bit removes most of combiner k's silent FIT."""
    protected = {name: result.by_node for name, result in injection.protections.items() if result.by_node}
    if (unprotected := protected.pop("none", None)) is None:
        return []

    def gain(node: int) -> NodeGain:
        bits = unprotected.bits[node]
        fit = unprotected.fit_silent[k][node]
        removed = {
            name: (fit - rates.fit_silent[k][node]) / (rates.bits[node] - bits) for name, rates in protected.items()
        }
        return NodeGain(node, bits, fit, removed)

    gains = [gain(node) for node, bits in enumerate(unprotected.bits) if bits]
    return sorted(gains, key=lambda each: -max(each.removed_per_bit.values()))


def fit_budgets(fmeda: Fmeda) -> list[FitBudget]:
    """Each required upper limit on FIT, less the FIT of the other sites. Empty until the injections have finished."""
    if not (fmeda.is_finished and fmeda.has_memory):
        return []
    plan = fmeda.plan
    budgets = []
    for requirement in plan.requirements:
        if requirement.at_most is None or requirement.metric not in ("fit_silent", "fit_detected"):
            continue
        is_silent = requirement.metric == "fit_silent"
        basis: Literal["field", "rows", "unmasked"] = requirement.over
        if is_silent and requirement.over == "field" and plan.evaluates_on_learnt_rows:
            basis = "unmasked"
        for k, label in enumerate(plan.labels):
            if requirement.combiner in (None, label):
                left = requirement.at_most - fmeda.beside_memory(requirement, k).high
                budgets.append(FitBudget(k if is_silent else len(plan.labels), basis, left))
    return list(dict.fromkeys(budgets))
