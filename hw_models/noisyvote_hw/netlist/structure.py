"""Showing from a netlist's connections which cells cannot spoil a result unflagged, whatever the input.

The logic is in copies, and a checker compares all that leaves them on every clock. While the outputs equal those of a
sound copy, nothing outside the struck one can tell that it has an upset. On the first clock at which they do not,
`failed` rises for good. So one upset in a copy, or in a voter, is flagged or outvoted. One in the checker can only
raise that flag, or go unnoticed until a second upset comes.

That argument needs the connections that are checked here. It also needs the checker to do as its source says, which
the injections into these cells then test.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from noisyvote_hw.netlist.cells import Cell, Net, Netlist

_CHECKER, _VOTER, _ELSEWHERE = "check", "vote", ""


class Redundancy(NamedTuple):
    """What a netlist's structure shows. Cells are given by their names."""

    guarded: frozenset[str]  # in which no single upset is silent
    checking: frozenset[str]  # those of them that are in no copy
    copies_outputs: frozenset[Net]


def redundancy(netlist: Netlist) -> Redundancy:
    """A part for which the argument does not hold, as in a netlist whose copies were merged, is not guarded."""
    parts: dict[str, list[Cell]] = defaultdict(list)
    for cell in netlist.cells:
        parts[_part_of(cell)].append(cell)
    reads = {part: {net for cell in cells for net in cell.inputs} for part, cells in parts.items()}
    drives = {part: {net for cell in cells for net in cell.outputs} for part, cells in parts.items()}
    ports = set[Net]().union(*netlist.ports.values())

    def leaving(part: str) -> set[Net]:
        return drives[part] & ports.union(*(nets for other, nets in reads.items() if other != part))

    copies = [part for part in parts if part not in (_CHECKER, _VOTER, _ELSEWHERE)]
    if len(copies) < 2 or _CHECKER not in parts or leaving(_CHECKER) != set(netlist.ports["failed"]):
        return Redundancy(frozenset(), frozenset(), frozenset())

    # Beside its own nets, a copy may read only the ports and the shared RAM. Otherwise one upset could reach two.
    shared = {net for cell in netlist.rams if _part_of(cell) == _ELSEWHERE for net in cell.outputs}
    driven = set[Net]().union(*drives.values())
    are_apart = all(reads[copy] & driven <= drives[copy] | shared for copy in copies)
    compared = [part for part in (*copies, _VOTER) if are_apart and part in parts and leaving(part) <= reads[_CHECKER]]
    return Redundancy(
        guarded=frozenset(cell.name for part in (*compared, _CHECKER) for cell in parts[part]),
        checking=frozenset(cell.name for part in {*compared, _CHECKER} - set(copies) for cell in parts[part]),
        copies_outputs=frozenset().union(*map(leaving, copies)),
    )


def _part_of(cell: Cell) -> str:
    """The instance of ensemble.v that synthesis kept apart, and in which this cell lies."""
    if copy := re.match(r"copy\[\d+\]\.control\b", cell.scope):
        return copy[0]
    if cell.scope.partition(".")[0] == _CHECKER:
        return _VOTER if cell.scope.endswith(f".{_VOTER}") else _CHECKER
    return _ELSEWHERE
