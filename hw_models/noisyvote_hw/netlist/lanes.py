"""Writing a netlist as Verilog that simulates 64 copies at once, each with a fault of its own.

This is parallel fault simulation: a net is a 64-bit word, and each bit of it, a *lane*, belongs to one copy. The
netlist is cut at its registers, so the module holds no state; inject.cpp holds that, and the block RAMs.
"""

from collections.abc import Iterator, Sequence

from noisyvote_hw.netlist.cells import TABLE_BITS, Cell, Net, Netlist

LANES = 64

_INPUTS = ("reset", "rx_valid", "rx_data", "tx_ready")
_OUTPUTS = ("rx_ready", "tx_valid", "tx_data")
_CONSTANTS = ("64'd0", "~64'd0")
_MODULE = """module lanes (
    input [63:0] held[{held}],    // the input ports, and then the registers
    input [63:0] upset[{luts}],   // for each LUT, the lanes in which a bit of its table is flipped
    input [63:0] entry[4],        // the index of that bit, in each lane
    output [63:0] driven[{driven}]  // the output ports, the flip-flops' next values, and the block RAMs' inputs
);
{body}
endmodule
"""


def verilog(netlist: Netlist) -> str:
    """The module `lanes`, which works out one clock cycle of all the copies."""
    held = [net for port in _INPUTS for net in netlist.ports[port]] + [net for _, net in netlist.registers]
    values = {net: f"held[{at}]" for at, net in enumerate(held)}
    values |= {cell.net("O"): _lut(cell, at) for at, cell in enumerate(netlist.luts)}
    values |= {cell.net("CO"): _carry(cell) for cell in netlist.carries}
    values |= dict.fromkeys(sorted(netlist.used - values.keys() - {0, 1}), _CONSTANTS[0])  # such as other inputs
    driven = [_name(net) for port in _OUTPUTS for net in netlist.ports[port]]
    driven += [*map(_next_value, netlist.flip_flops), *(pin for cell in netlist.rams for pin in _ram_inputs(cell))]
    lines = [f"wire [63:0] {_name(net)};" for net in values]
    lines += [f"assign {_name(net)} = {value};" for net, value in values.items()]
    lines += [f"assign driven[{at}] = {value};" for at, value in enumerate(driven)]
    body = "\n".join(f"    {line}" for line in lines)
    return _MODULE.format(held=len(held), luts=len(netlist.luts), driven=len(driven), body=body)


def header(netlist: Netlist) -> str:
    """What inject.cpp needs to know of the netlist."""
    modes = ", ".join(f"{{{ram.parameters['READ_MODE']}, {ram.parameters['WRITE_MODE']}}}" for ram in netlist.rams)
    return f"#define FLIP_FLOPS {len(netlist.flip_flops)}\n#define RAM_MODES {modes}\n"


def _name(net: Net) -> str:
    return _CONSTANTS[net] if net < len(_CONSTANTS) else f"n{net}"


def _lut(cell: Cell, at: int) -> str:
    """The table's function, inverted in the lanes whose inputs select their flipped bit."""
    table = [cell.parameters["LUT_INIT"] >> entry & 1 for entry in range(TABLE_BITS)]
    elsewhere = " | ".join(f"{_name(net)} ^ entry[{bit}]" for bit, net in enumerate(cell.selectors))
    return f"{_function(table, cell.selectors)} ^ (upset[{at}] == 0 ? 64'd0 : upset[{at}] & ~({elsewhere}))"


def _function(table: Sequence[int], inputs: Sequence[Net]) -> str:
    """A truth table as bitwise operations, by Shannon's expansion on its last input.

    >>> _function([0, 1, 1, 0], [2, 3])
    '(n3 ^ n2)'
    """
    if len(set(table)) == 1:
        return _CONSTANTS[table[0]]
    *others, net = inputs
    if_low, if_high = table[: len(table) // 2], table[len(table) // 2 :]
    if if_low == if_high or net < len(_CONSTANTS):
        return _function(if_high if net == 1 else if_low, others)
    name = _name(net)
    low = _function(if_low, others)
    high = _function(if_high, others)
    if all(a != b for a, b in zip(if_low, if_high, strict=True)):
        return name if low == _CONSTANTS[0] else f"({name} ^ {low})"
    return f"({name} & {high} | ~{name} & {low})"


def _carry(cell: Cell) -> str:
    a, b, carry = (_name(cell.net(pin)) for pin in ("I0", "I1", "CI"))
    return f"{a} & {b} | ({a} | {b}) & {carry}"


def _next_value(cell: Cell) -> str:
    """A flip-flop's value after the clock. Its set or reset acts only while it is enabled."""
    data, is_set, is_reset, value = (_name(cell.net(pin)) for pin in "DSRQ")
    enable = _name(cell.net("E", 1))
    return f"{enable} & ({data} & ~({is_reset}) | {is_set}) | ~({enable}) & {value}"


def _ram_inputs(cell: Cell) -> Iterator[str]:
    for port in "RW":
        yield f"{_name(cell.net(f'{port}E'))} & {_name(cell.net(f'{port}CLKE', 1))}"
        yield from map(_name, cell.pins[f"{port}ADDR"])
    yield from map(_name, [*cell.pins["MASK"], *cell.pins["WDATA"]])
