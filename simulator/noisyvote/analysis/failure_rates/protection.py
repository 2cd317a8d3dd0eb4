"""Which nodes are worth protecting."""

from typing import NamedTuple

from noisyvote.store.records.injection import InjectionResult


class NodeGain(NamedTuple):
    """What each protection does for one node, or one of its banks, compared with no protection."""

    bank: int  # as `InjectionResult.bank` takes it; the node, unless a node has several
    bits: int  # without protection
    fit_silent: float  # without protection
    removed_per_bit: dict[str, float]  # by protection: the silent FIT that it removes for each bit that it adds


def ranked_nodes(injection: InjectionResult, k: int) -> list[NodeGain]:
    """The nodes that are switched on, led by the one where an added bit removes most of combiner k's silent FIT."""
    protected = {name: result.by_node for name, result in injection.protections.items() if result.by_node}
    if (unprotected := protected.pop("none", None)) is None:
        return []

    def gain(bank: int) -> NodeGain:
        bits = unprotected.bits[bank]
        fit = unprotected.fit_silent[k][bank]
        removed = {
            name: (fit - rates.fit_silent[k][bank]) / (rates.bits[bank] - bits) for name, rates in protected.items()
        }
        return NodeGain(bank, bits, fit, removed)

    gains = [gain(bank) for bank, bits in enumerate(unprotected.bits) if bits]
    return sorted(gains, key=lambda each: -max(each.removed_per_bit.values()))
