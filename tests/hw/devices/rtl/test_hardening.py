"""The hardened Verilog node: its copies survive synthesis, and do their work."""

import json

import numpy as np
import pytest

from noisyvote_hw.devices import conformance
from noisyvote_hw.devices.toolchain import build, synthesis, tools
from noisyvote_hw.devices.toolchain.cache import built, copy_sources
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.trees.program import TreeProgram
from support.devices import emulated, running
from support.netlists import assert_copies_stand_apart
from support.tools import PROGRAMS, require

LEAF = 1 << 56


def synthesise(folder, commands):
    tools.run(["yosys", "-q", "-p", f"read_verilog *.v; {commands}; write_json node.json"], folder)
    return folder / "node.json"


def test_synthesis_keeps_both_copies_and_compares_them():
    require("yosys")
    netlist = built(build.RTL, synthesise, synthesis.script("node", {"COPIES": 2}))
    copies = [f"copy[{i}].control" for i in range(2)]
    own = assert_copies_stand_apart(json.loads(netlist.read_bytes())["modules"]["node"], copies, "state")
    in_a_copy, shared = (sum(cell.type == "SB_LUT4" for cell in own[scope]) for scope in (copies[0], ""))
    assert in_a_copy > 1500 > 5 * shared


def test_the_duplicated_node_conforms():
    with emulated("verilator", hardening="duplicated").connected() as client:
        assert not any(failure for _, failure in conformance.outcomes(client))


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """A triplicated node whose faults the model sets off.

    Copy i misreads a leaf whose bit 8 + i is set, each copy in another bit. And the register that holds a node's entry
    loses a bit, one clock after it is read, if the depth in it is 1.
    """
    require(*PROGRAMS["verilator"])
    (sources := tmp_path_factory.mktemp("rtl") / "faulty").mkdir()
    copy_sources(build.RTL, sources)
    for name, old, new in [
        ("node.v", ".stored(word)", ".stored(word ^ {43'd0, word[8+i]} << i)"),
        ("ram.v", "words[read_at];", "words[read_at]; else if (WORDS == 256 && word[10:0] == 1) word[0] <= 0;"),
    ]:
        text = (sources / name).read_text()
        assert old in text
        (sources / name).write_text(text.replace(old, new))
    with running([built(sources, build.compile_simulator, "triplicated")], timeout_s=0.5).connected() as client:
        yield client


def result(client, value, depth=0):
    client.install([Image.of(TreeProgram(np.full(2, LEAF | value, np.uint64), 16, 1, 1.0, trees=1, depth=depth))])
    return client.infer(np.zeros((1, 1), np.uint32))["sum"].item()


@pytest.mark.parametrize("value", [0, 0x100, 0x200, 0x400])
def test_one_wrong_copy_is_outvoted(faulty, value):
    assert result(faulty, value) == value


@pytest.mark.parametrize(("value", "depth"), [(0x300, 0), (0x600, 0), (0, 1)])
def test_what_cannot_be_outvoted_restarts_the_node(faulty, value, depth):
    with pytest.raises(DeviceError, match="restarted"):
        result(faulty, value, depth)
    assert result(faulty, 7) == 7
