"""The lanes against a plain simulator of one netlist, which follows Yosys's models of the iCE40 cells."""

from graphlib import TopologicalSorter

import numba
import numpy as np
import pytest

from noisyvote.circuit.memories import FLASH_AT
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.netlist.cells import Cell, Netlist
from noisyvote_hw.netlist.sampling import Population
from noisyvote_hw.netlist.simulator import Bit, Board, Simulator, Strike, Target
from noisyvote_hw.random.streams import Stream
from support.circuits import FEATURES, synthesised

CARRY = 0b11101000  # as a table
DATA_PINS = np.array([range(16), np.arange(16) // 2 * 2, np.arange(16) // 4 * 4 + 1, np.arange(16) // 8 * 8 + 3])
ROWS = FEATURES[:4]
PATIENCE = 400


@numba.njit
def tick(nets, gates, flip_flops, rams, bits, is_clocked):
    """Let the gates settle, and then perhaps give one clock edge."""
    for i in range(len(gates)):
        entry = nets[gates[i, 2]] + 2 * nets[gates[i, 3]] + 4 * nets[gates[i, 4]] + 8 * nets[gates[i, 5]]
        nets[gates[i, 0]] = gates[i, 1] >> entry & 1
    if not is_clocked:
        return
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


class PlainChip:
    """One circuit with one upset, and a flash that is erased."""

    def __init__(self, netlist, strike):
        self.netlist, self.strike, self.now = netlist, strike, 0
        gates = {lut.net("O"): [lut.parameters["LUT_INIT"], *lut.selectors] for lut in netlist.luts}
        gates |= {cell.net("CO"): [CARRY, *map(cell.net, ("I0", "I1", "CI")), 0] for cell in netlist.carries}
        order = TopologicalSorter({net: gate[1:] for net, gate in gates.items()}).static_order()
        self.gates = np.array([[net, *gates[net]] for net in order if net in gates])
        self.flip_flops = np.array([[ff.net(pin, int(pin == "E")) for pin in "QDERS"] for ff in netlist.flip_flops])
        pins = ("RE", "RCLKE", "WE", "WCLKE", "RADDR", "WADDR", "MASK", "WDATA", "RDATA")
        self.rams = np.array([sum(map(ram.pins.get, pins), [ram.parameters["READ_MODE"]]) for ram in netlist.rams])
        self.bits = np.array([ram.contents for ram in netlist.rams], np.int8)
        self.nets = np.zeros(max(netlist.used) + 1000, np.int64)
        self.nets[1] = 1
        self.drive(may_scrub=1, flash_miso=1)
        self.score = 0

    def drive(self, **values):
        for port, value in values.items():
            nets = self.netlist.ports[port]
            self.nets[nets] = int(value) >> np.arange(len(nets)) & 1

    def read(self, port):
        nets = self.netlist.ports[port]
        return int(self.nets[nets] @ (1 << np.arange(len(nets))))

    def flip(self):
        target, cell, bit = self.strike.bit
        if target == Target.LUT:
            self.gates[self.gates[:, 0] == self.netlist.luts[cell].net("O"), 1] ^= 1 << bit
        elif target == Target.REGISTER:
            self.nets[self.netlist.registers[cell][1]] ^= 1
        else:
            self.bits[cell, bit] ^= 1

    def settle(self, is_clocked=False):
        tick(self.nets, self.gates, self.flip_flops, self.rams, self.bits, is_clocked)

    def clock(self, *pulsed):
        self.drive(**dict.fromkeys(pulsed, 1))
        self.settle()
        if self.read("score_valid") and not self.read("score_class"):
            self.score = self.read("score")
        self.settle(is_clocked=True)
        self.now += 1
        if self.now == self.strike.clock:
            self.flip()
        self.drive(**dict.fromkeys(pulsed, 0))
        self.settle()

    def wait_for(self, port):
        for _ in range(PATIENCE):
            if self.read(port):
                return
            self.clock()
        if not self.read(port):
            raise TimeoutError

    def results(self):
        """Whether each row was answered and degraded, and its score, until it hangs."""
        if self.strike.clock == 0:
            self.flip()
        self.clock("reset")
        try:
            for row in ROWS.view(np.uint32):
                self.wait_for("ready")
                for at, feature in enumerate(row):
                    self.drive(feature_at=at, feature=feature)
                    self.clock("feature_write")
                    self.wait_for("ready")
                self.clock("start")
                self.wait_for("done")
                yield self.read("answered") + 2 * self.read("degraded"), self.score
                self.clock()
            self.wait_for("ready")
        except TimeoutError:
            yield "hung"


def simulated(strikes):
    _, netlist = synthesised()
    return Simulator(netlist, Board(FLASH_AT, b"", [False, False], 1, PATIENCE)).run(ROWS, strikes)


def some_strikes(target=None):
    sample = Population(synthesised()[1], set(), Stream((1,))).sample(0, 2000)
    bits = [each.bit for each in sample if target in (None, each.bit.target)][:255]
    clocks = np.random.default_rng(0).integers(70, 300, len(bits)).tolist()
    return [Strike(bit, 0 if bit.target == Target.LUT else clock) for bit, clock in zip(bits, clocks, strict=True)]


def results_of(run, lane):
    """As PlainChip gives them. The flash is erased, so `scrub_failed` is left out."""
    mask = 2 ** len(synthesised()[1].ports["score"]) - 1
    found = {}
    for results in (run.fault_free, run.deviating.where(run.deviating.lane == lane)):
        found |= {
            at: (flags & 3, score & mask)
            for at, flags, score in zip(results.inference, results.flags, results.scores[:, 0], strict=True)
        }
    return list(found.values())


@pytest.mark.parametrize("target", Target)
def test_each_lane_does_what_a_netlist_with_that_one_upset_does(target):
    strikes = some_strikes(target)
    run = simulated(strikes)
    harmed = sorted({*run.deviating.lane.tolist(), *np.flatnonzero(run.timed_out).tolist()})[:10]
    assert len(harmed) >= 3
    for lane in (*harmed, 1, 2, 3, len(strikes)):
        due = list(PlainChip(synthesised()[1], strikes[lane - 1]).results())
        assert run.timed_out[lane] == ("hung" in due)
        answers = [result for result in due if result != "hung"]
        assert results_of(run, lane)[: len(answers)] == answers, strikes[lane - 1]


def test_a_lane_does_not_depend_on_the_others():
    strikes = some_strikes()
    together, apart = simulated(strikes), simulated(strikes[:70])
    assert together.timed_out.any()
    assert [results_of(together, lane) for lane in range(71)] == [results_of(apart, lane) for lane in range(71)]
    np.testing.assert_array_equal(together.is_changed[:71], apart.is_changed)


def test_bits_that_are_left_out_of_the_population_do_nothing():
    _, netlist = synthesised()
    unread = [
        Bit(Target.LUT, at, entry)
        for at, lut in list(enumerate(netlist.luts))[::8]
        for entry in sorted(set(range(16)) - set(lut.reachable_entries()))[:1]
    ]
    for at, ram in enumerate(netlist.rams):
        unread += [
            Bit(Target.RAM, at, bit) for bit in sorted(set(range(4096)) - set(ram.readable_bits(netlist.used)))[:12]
        ]
    run = simulated(list(map(Strike, unread[:255])))
    assert len(unread) > 100
    assert (len(run.deviating.lane), run.timed_out.sum()) == (0, 0)


def test_a_longer_sample_begins_with_the_shorter_and_draws_no_table_bit_twice():
    population = Population(synthesised()[1], set(), Stream((2,)))
    whole = [each.bit for each in population.sample(0, 600)]
    assert whole == [each.bit for start, stop in ((0, 255), (255, 600)) for each in population.sample(start, stop)]
    tables = [bit for bit in whole if bit.target == Target.LUT]
    assert len(set(tables)) == len(tables) == 420


@pytest.mark.parametrize(
    ("selectors", "entries"), [((2, 3, 4, 5), range(16)), ((0, 1, 2, 3), [2, 6, 10, 14]), ((0, 0, 7, 7), [0, 12])]
)
def test_constant_and_joined_inputs_rule_out_table_bits(selectors, entries):
    lut = Cell("", "SB_LUT4", {f"I{at}": [net] for at, net in enumerate(selectors)}, {}, "")
    assert list(lut.reachable_entries()) == list(entries)


def test_every_register_is_traced_to_the_module_that_declares_it():
    _, netlist = synthesised()
    modules = {ff.net("Q"): netlist.modules[ff.name] for ff in netlist.flip_flops}
    for wire, module in {"node[0].trees.walk.sum": "walker", "coder.number": "input_coder"}.items():
        (nets,) = (nets for name, nets in netlist.names.items() if name.endswith(wire))
        assert {modules[net] for net in nets} == {module}
    assert {netlist.modules[ram.name] for ram in netlist.rams} == {"images", "row", "segments", "inbox"}


@pytest.mark.parametrize(("kind", "clock"), [("SB_DFFR", 2), ("SB_DFFN", 2), ("SB_DFF", 3)])
def test_a_cell_that_cannot_be_simulated_is_refused(kind, clock):
    cell = {"type": kind, "connections": {"C": [clock], "D": [4], "Q": [5]}, "parameters": {}, "attributes": {}}
    with pytest.raises(DeviceError, match=f"held, an {kind}"):
        Netlist.of({"cells": {"held": cell}, "ports": {"clk": {"bits": [2]}}, "netnames": {}})
