"""Tracing each cell of a flat netlist back to a module of the source."""

from collections import deque
from collections.abc import Iterator

from noisyvote_hw.netlist.cells import Json, Netlist


def modules_of(netlist: Netlist, hierarchy: Json, top: str) -> dict[str, str]:
    """Each cell's module, by the cell's name. `hierarchy` holds Yosys's modules before synthesis.

    Synthesis merges logic across modules, so a LUT counts to the module of the nearest flip-flop that it feeds. If it
    feeds none, it counts to the module that it was synthesised in. A block RAM goes by the name of its instance.
    """
    instances = dict(_instances(hierarchy, top, ""))
    declared = {
        net: instances[path]
        for path, module in instances.items()
        for wire in _registers(hierarchy[module])
        for net in netlist.names.get(f"{path}.{wire}".lstrip("."), ())
    }
    found = {cell.name: declared.get(cell.net("Q"), instances[cell.scope]) for cell in netlist.flip_flops}
    drivers = {cell.outputs[0]: cell for cell in (*netlist.luts, *netlist.carries)}
    waiting = deque(netlist.flip_flops)
    while waiting:
        reader = waiting.popleft()
        for driver in filter(None, map(drivers.get, reader.inputs)):
            if driver.name not in found and driver.scope == reader.scope:
                found[driver.name] = found[reader.name]
                waiting.append(driver)
    logic = (*netlist.luts, *netlist.carries, *netlist.flip_flops)
    named = {cell.name: _plain(found.get(cell.name, instances[cell.scope])) for cell in logic}
    return named | {cell.name: cell.name.rpartition(".words.")[0].rpartition(".")[2] for cell in netlist.rams}


def _instances(hierarchy: Json, module: str, path: str) -> Iterator[tuple[str, str]]:
    """The dotted path and the module of this instance, and of all within it."""
    yield path, module
    for name, cell in hierarchy[module]["cells"].items():
        if cell["type"] in hierarchy:
            yield from _instances(hierarchy, cell["type"], f"{path}.{name}".lstrip("."))


def _registers(module: Json) -> list[str]:
    """The wires that the module's own flip-flops drive."""
    held = {net for cell in module["cells"].values() if cell["type"] == "$dff" for net in cell["connections"]["Q"]}
    return [name for name, wire in module["netnames"].items() if held.issuperset(wire["bits"])]


def _plain(module: str) -> str:
    r"""A module's name without the parameters that Yosys adds to it.

    >>> _plain(r"$paramod\lockstep\COPIES=s32'11"), _plain("walker")
    ('lockstep', 'walker')
    """
    return module.split("\\")[1] if module.startswith("$paramod") else module
