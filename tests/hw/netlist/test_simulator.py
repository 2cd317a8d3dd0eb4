"""The 64 lanes against a plain simulator of one netlist, which follows Yosys's models of the iCE40 cells."""

from graphlib import TopologicalSorter
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from scipy.stats import uniform

from noisyvote_hw.devices.protocol import framing
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.netlist import workload
from noisyvote_hw.netlist.build import build
from noisyvote_hw.netlist.cells import Cell, Netlist
from noisyvote_hw.netlist.sampling import Population
from noisyvote_hw.netlist.simulator import Strike, Target, simulate
from noisyvote_hw.netlist.workload import Workload
from noisyvote_hw.random.streams import Stream
from noisyvote_hw.sites.rtl import Rtl
from support.chance import assert_follows
from support.devices import models
from support.tools import NETLIST_PROGRAMS, require

CARRY = 0b11101000  # as a table
DATA_PINS = np.array([range(16), np.arange(16) // 2 * 2, np.arange(16) // 4 * 4 + 1, np.arange(16) // 8 * 8 + 3])


@pytest.fixture(scope="module")
def node():
    require(*NETLIST_PROGRAMS)
    return build(Rtl(fit_per_mbit=1).top_module)


@numba.njit
def tick(nets, gates, flip_flops, rams, bits, outputs):
    """One clock. Returns the output ports as they were before its edge."""
    for i in range(len(gates)):
        entry = nets[gates[i, 2]] + 2 * nets[gates[i, 3]] + 4 * nets[gates[i, 4]] + 8 * nets[gates[i, 5]]
        nets[gates[i, 0]] = gates[i, 1] >> entry & 1
    old = nets.copy()
    for i in range(len(flip_flops)):
        if old[flip_flops[i, 2]]:
            nets[flip_flops[i, 0]] = 0 if old[flip_flops[i, 3]] else old[flip_flops[i, 4]] | old[flip_flops[i, 1]]
    for i in range(len(rams)):
        mode, pins, read_at, write_at = rams[i, 0], rams[i, 1:], 0, 0
        for place in range(8 + mode):
            read_at, write_at = read_at | old[pins[4 + place]] << place, write_at | old[pins[15 + place]] << place
        for bit in range(16):
            pin = DATA_PINS[mode, bit]
            if old[pins[0]] and old[pins[1]] and bit % (1 << mode) == read_at >> 8:
                nets[pins[58 + pin]] = bits[i, read_at % 256 * 16 + bit]
            is_written = bit % (1 << mode) == write_at >> 8 if mode else not old[pins[26 + bit]]
            if old[pins[2]] and old[pins[3]] and is_written:
                bits[i, write_at % 256 * 16 + bit] = old[pins[42 + pin]]
    return old[outputs]


class PlainNode:
    def __init__(self, netlist):
        self.netlist, ports = netlist, netlist.ports
        gates = {lut.net("O"): [lut.parameters["LUT_INIT"], *lut.selectors] for lut in netlist.luts}
        gates |= {cell.net("CO"): [CARRY, *map(cell.net, ("I0", "I1", "CI")), 0] for cell in netlist.carries}
        order = TopologicalSorter({net: gate[1:] for net, gate in gates.items()}).static_order()
        self.gates = np.array([[net, *gates[net]] for net in order if net in gates])
        self.flip_flops = np.array([[ff.net(pin, int(pin == "E")) for pin in "QDERS"] for ff in netlist.flip_flops])
        pins = ("RE", "RCLKE", "WE", "WCLKE", "RADDR", "WADDR", "MASK", "WDATA", "RDATA")
        self.rams = np.array([sum(map(ram.pins.get, pins), [ram.parameters["READ_MODE"]]) for ram in netlist.rams])
        self.nets, self.bits = np.zeros(max(netlist.used) + 1000, np.int64), np.zeros((len(self.rams), 4096), np.int8)
        self.outputs = np.array(ports["rx_ready"] + ports["tx_valid"] + ports["tx_data"])
        self.nets[[1, *ports["tx_ready"], *ports["reset"]]] = 1
        self.tick(b"")
        self.nets[ports["reset"]] = 0

    def struck(self, strike):
        twin = object.__new__(PlainNode)
        vars(twin).update(vars(self), gates=self.gates.copy(), nets=self.nets.copy(), bits=self.bits.copy())
        twin.strike = strike
        return twin

    def flip(self):
        target, cell, bit = self.strike.bit
        if target == Target.LUT:
            self.gates[self.gates[:, 0] == self.netlist.luts[cell].net("O"), 1] ^= 1 << bit
        elif target == Target.REGISTER:
            self.nets[self.netlist.registers[cell][1]] ^= 1
        else:
            self.bits[cell, bit] ^= 1

    def tick(self, unsent):
        self.nets[self.netlist.ports["rx_valid"][0]] = bool(unsent)
        for place, net in enumerate(self.netlist.ports["rx_data"]):
            self.nets[net] = unsent[0] >> place & 1 if unsent else 0
        ready, valid, *data = tick(self.nets, self.gates, self.flip_flops, self.rams, self.bits, self.outputs).tolist()
        return ready, bytes([sum(bit << place for place, bit in enumerate(data))] * valid)

    def ask(self, request, most_clocks, flip_at=None):
        unsent, heard = framing.frame(request), b""
        for clock in range(most_clocks):
            if clock == flip_at:
                self.flip()
            was_answered = not unsent and framing.END in heard[1:]
            ready, byte = self.tick(unsent)
            unsent, heard = unsent[ready:], heard + byte
            if was_answered and ready:
                break
        return heard


@pytest.mark.parametrize("target", Target)
def test_each_lane_does_what_a_netlist_with_that_one_fault_does(node, target, monkeypatch):
    (images, inputs), calls = models(protection="secded"), []
    work = Workload(node, list(images.values()), inputs[:2], scrubs=False)
    monkeypatch.setattr(workload, "simulate", lambda *given: calls.append(given) or simulate(*given))
    list(work.observe(target, [upset for upset, _ in Population(node, work, Stream((1,))).batch(target, 0)]))
    ((_, requests, set_up, strikes),) = calls
    found, sound = simulate(*calls[0]), PlainNode(node.netlist)
    assert [sound.ask(each, 10**5) for each in requests[:set_up]] == [
        found.fault_free.replies[at] for at in range(set_up)
    ]
    lanes = sorted(zip(strikes, found.struck, strict=True), key=lambda pair: not pair[1].replies)[:16]
    assert sum(bool(lane.replies) for _, lane in lanes) >= 3
    for strike, lane in lanes:
        plain = sound.struck(strike)
        for at in range(set_up, len(requests)):
            heard = plain.ask(requests[at], 2 * found.clocks[at] + 1, strike.clock if at == strike.request else None)
            assert heard == lane.replies.get(at, found.fault_free.replies[at]), strike


def test_a_lane_does_not_depend_on_the_others(node):
    images, inputs = models()
    work = Workload(node, list(images.values()), inputs, scrubs=True)
    upsets = [upset for upset, _ in Population(node, work, Stream((2,))).batch(Target.LUT, 0)]
    together = list(work.observe(Target.LUT, upsets))
    apart = [seen for part in (upsets[:5], upsets[5:]) for seen in work.observe(Target.LUT, part)]
    np.testing.assert_equal(list(map(tuple, together)), list(map(tuple, apart)))
    assert any(seen.has_hung for seen in together)


def test_a_register_is_struck_as_often_at_any_clock_of_any_load(node):
    loads = [SimpleNamespace(clocks=clocks, ram_reads=[]) for clocks in (1000, 9000)]
    population = Population(node, SimpleNamespace(loads=loads), Stream((3,)))
    upsets = [upset for batch in range(10) for upset, _ in population.batch(Target.REGISTER, batch)]
    assert_follows([1000 * upset.load + upset.clock for upset in upsets], uniform(0, 10_000))


def test_a_netlist_that_differs_from_the_software_is_refused(node, monkeypatch):
    images, inputs = models()
    run = type(images[0]).run
    monkeypatch.setattr(type(images[0]), "run", lambda *given: (run(*given)[0] + 1, None))
    with pytest.raises(DeviceError, match="without any fault"):
        Workload(node, list(images.values()), inputs, scrubs=False)


def test_table_bits_that_no_input_selects_are_never_read(node):
    unread = [
        Strike((Target.LUT, at, entry), 0)
        for at, lut in list(enumerate(node.netlist.luts))[::40]
        for entry in sorted(set(range(16)) - set(lut.reachable_entries()))[:1]
    ]
    assert len(unread) > 20
    assert not any(lane.replies or lane.is_changed for lane in simulate(node.program, [b"\0\1"], 0, unread).struck)


@pytest.mark.parametrize(
    ("selectors", "entries"), [((2, 3, 4, 5), range(16)), ((0, 1, 2, 3), [2, 6, 10, 14]), ((0, 0, 7, 7), [0, 12])]
)
def test_constant_and_joined_inputs_rule_out_table_bits(selectors, entries):
    lut = Cell("", "SB_LUT4", {f"I{at}": [net] for at, net in enumerate(selectors)}, {}, "")
    assert list(lut.reachable_entries()) == list(entries)


def test_every_register_is_traced_to_the_module_that_declares_it(node):
    modules = {ff.net("Q"): node.modules[ff.name] for ff in node.netlist.flip_flops}
    for wire, module in {"walk.sum": "walker", "requests.crc": "frame_in", "replies.crc": "frame_out"}.items():
        (nets,) = (nets for name, nets in node.netlist.names.items() if name.endswith(wire))
        assert {modules[net] for net in nets} == {module}
    assert {node.modules[ram.name] for ram in node.netlist.rams} == {"images", "nodes", "request"}


@pytest.mark.parametrize(("kind", "clock"), [("SB_DFFR", 2), ("SB_DFFN", 2), ("SB_DFF", 3)])
def test_a_cell_that_cannot_be_simulated_is_refused(kind, clock):
    cell = {"type": kind, "connections": {"C": [clock], "D": [4], "Q": [5]}, "parameters": {}, "attributes": {}}
    with pytest.raises(DeviceError, match=f"held, an {kind}"):
        Netlist.of({"cells": {"held": cell}, "ports": {"clk": {"bits": [2]}}, "netnames": {}})
