"""A flat netlist of iCE40 cells, read from Yosys's JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from noisyvote_hw.errors import DeviceError

Net = int  # Yosys numbers nets from 2, which leaves 0 and 1 for the constants
Json = Mapping[str, Any]

TABLE_BITS = 16
_RAM_WORDS, _RAM_WIDTH = 256, 16
_FLIP_FLOPS = {f"SB_DFF{enable}{reset}" for enable in ("", "E") for reset in ("", "SR", "SS")}
_OUTPUTS = {"SB_LUT4": "O", "SB_CARRY": "CO", "SB_RAM40_4K": "RDATA"} | dict.fromkeys(_FLIP_FLOPS, "Q")


class Cell(NamedTuple):
    """A LUT, a carry, a flip-flop or a block RAM."""

    name: str
    type: str
    pins: dict[str, list[Net]]
    parameters: dict[str, int]
    scope: str  # the instance that synthesis kept apart, as a dotted path; empty for the top module

    @classmethod
    def of(cls, name: str, cell: Json) -> "Cell":
        pins = {pin: _nets(bits) for pin, bits in cell["connections"].items()}
        parameters = {
            key: int(bits.replace("x", "0"), 2) for key, bits in cell["parameters"].items() if key != "INIT_FILE"
        }
        scope = ".".join(cell["attributes"].get("hdlname", "").split()[:-1])
        return cls(name, cell["type"], pins, parameters, scope)

    def net(self, pin: str, otherwise: Net = 0) -> Net:
        return (self.pins.get(pin) or [otherwise])[0]

    @property
    def outputs(self) -> list[Net]:
        return self.pins.get(_OUTPUTS[self.type], [])

    @property
    def inputs(self) -> list[Net]:
        return [net for pin, nets in self.pins.items() if pin != _OUTPUTS[self.type] for net in nets]

    @property
    def selectors(self) -> list[Net]:
        """A LUT's inputs, from the lowest bit of its table's index up."""
        return [self.net(f"I{at}") for at in range(4)]

    def reachable_entries(self) -> Iterator[int]:
        """The bits of a LUT's table that some input selects. Inputs that are constant or joined rule out the others."""
        for entry in range(TABLE_BITS):
            levels = {0: 0, 1: 1}  # by net: the constants, and then what this entry asks of each input
            if all(levels.setdefault(net, entry >> at & 1) == entry >> at & 1 for at, net in enumerate(self.selectors)):
                yield entry

    @property
    def contents(self) -> list[int]:
        """A block RAM's bits as it is configured, word after word."""
        parts = (self.parameters.get(f"INIT_{part:X}", 0) for part in range(16))
        return [part >> bit & 1 for part in parts for bit in range(_RAM_WORDS)]

    def readable_bits(self, used: Set[Net]) -> Iterator[int]:
        """The bits of a block RAM that some address brings to a pin in use. In mode m, 2^m of a word share one pin."""
        mode = self.parameters["READ_MODE"]
        constants = [(place, net) for place, net in enumerate(self.pins["RADDR"][: 8 + mode]) if net < 2]
        for bit in range(_RAM_WORDS * _RAM_WIDTH):
            word, column = divmod(bit, _RAM_WIDTH)
            group, member = divmod(column, 2**mode)
            address, pin = member << 8 | word, (group << mode) + (2**mode - 1) // 2
            if self.outputs[pin] in used and all(address >> place & 1 == level for place, level in constants):
                yield bit


@dataclass(frozen=True, eq=False)
class Netlist:
    """The ports and cells of a synthesised module, which has one clock and synchronous resets."""

    ports: dict[str, list[Net]]
    cells: Sequence[Cell]
    names: dict[str, list[Net]]  # the nets of each wire of the source that is left, by its dotted path
    modules: Mapping[str, str] = field(default_factory=dict)  # the module of the source, by the cell's name

    @classmethod
    def of(cls, module: Json) -> "Netlist":
        """Read a module of Yosys's JSON. Raises DeviceError for a cell that cannot be simulated."""
        cells = [Cell.of(name, cell) for name, cell in module["cells"].items()]
        ports, names = (
            {name: _nets(each["bits"]) for name, each in module[key].items()} for key in ("ports", "netnames")
        )
        for cell in cells:
            clocks = {cell.net(pin) for pin in ("C", "RCLK", "WCLK") if pin in cell.pins}
            if cell.type not in _OUTPUTS or clocks - {0, *ports["clk"]}:
                remedy = "use one rising clock and synchronous resets"
                raise DeviceError(f"cannot inject into the cell {cell.name}, an {cell.type}; {remedy}")
        return cls(ports, cells, names)

    @cached_property
    def luts(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.type == "SB_LUT4"]

    @cached_property
    def carries(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.type == "SB_CARRY"]

    @cached_property
    def flip_flops(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.type in _FLIP_FLOPS]

    @cached_property
    def rams(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.type == "SB_RAM40_4K"]

    @cached_property
    def registers(self) -> list[tuple[Cell, Net]]:
        """All that holds a bit from one clock to the next: the flip-flops, and then the block RAMs' outputs."""
        return [(cell, net) for cell in (*self.flip_flops, *self.rams) for net in cell.outputs]

    @property
    def logic_cells(self) -> int:
        """About the logic cells that it takes. A flip-flop shares one with a LUT only if that feeds nothing else."""
        readers = Counter(net for cell in self.cells for net in cell.inputs)
        feeding_one = {cell.net("O") for cell in self.luts if readers[cell.net("O")] == 1}
        return len(self.luts) + sum(cell.net("D") not in feeding_one for cell in self.flip_flops)

    @cached_property
    def used(self) -> set[Net]:
        """The nets that something reads."""
        return {net for cell in self.cells for net in cell.inputs}.union(*self.ports.values())


def _nets(bits: Sequence[int | str]) -> list[Net]:
    """Yosys's bits as nets. An undefined bit is the constant 0, as in the bitstream."""
    return [bit if isinstance(bit, int) else int(bit == "1") for bit in bits]
