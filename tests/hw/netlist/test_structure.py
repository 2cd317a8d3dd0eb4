"""Which cells a netlist's connections show to be guarded, and what defeats that argument."""

from dataclasses import replace

import pytest

from noisyvote_hw.netlist.structure import redundancy
from support.circuits import synthesised


def rewired(netlist, old, new):
    return replace(netlist, cells=[new if cell is old else cell for cell in netlist.cells])


def in_copy(cells, number):
    return [cell for cell in cells if cell.scope.startswith(f"copy[{number}]")]


@pytest.mark.parametrize("hardening", ["duplicated", "triplicated"])
def test_all_is_guarded_but_the_images_and_the_gates_of_the_outputs(hardening):
    circuit, netlist = synthesised(hardening)
    guarded = redundancy(netlist).guarded
    left = [cell for cell in netlist.cells if cell.name not in guarded]
    assert {netlist.modules[cell.name] for cell in left} == {"images", "ensemble"}
    assert len([cell for cell in left if cell in netlist.luts]) < 10
    assert len(netlist.rams) == circuit.blocks


def test_plain_logic_has_no_guard():
    assert not redundancy(synthesised()[1]).guarded


def test_copies_of_which_one_feeds_the_other_are_not_guarded():
    _, netlist = synthesised("duplicated")
    source, reader = in_copy(netlist.luts, 0)[0], in_copy(netlist.luts, 1)[0]
    guarded = redundancy(rewired(netlist, reader, reader._replace(pins=reader.pins | {"I0": source.outputs}))).guarded
    assert not {source.name, reader.name} & guarded


def test_a_copy_with_an_output_that_is_not_compared_is_not_guarded():
    _, netlist = synthesised("duplicated")
    compared = redundancy(netlist).copies_outputs
    inner = next(cell for cell in in_copy(netlist.luts, 0) if cell.net("O") not in compared)
    guarded = redundancy(replace(netlist, ports=netlist.ports | {"debug": inner.outputs})).guarded
    assert (inner.name in guarded, in_copy(netlist.luts, 1)[0].name in guarded) == (False, True)
