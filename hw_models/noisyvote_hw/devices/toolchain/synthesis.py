"""Synthesis for the iCE40 with Yosys, and the ways to harden the Verilog node's logic against upsets."""

from collections.abc import Mapping
from typing import Literal

Hardening = Literal["none", "duplicated", "triplicated"]

COPIES: dict[Hardening, int] = {"none": 1, "duplicated": 2, "triplicated": 3}  # the Verilog's parameter of that name


def script(top: str, parameters: Mapping[str, int]) -> str:
    """The Yosys commands that turn the sources, once read, into one flat netlist of iCE40 cells.

    The copies of hardened logic are synthesised as separate modules, and flattened last. Any optimisation after these
    commands would merge them.
    """
    settings = "".join(f"-set {name} {value} " for name, value in parameters.items())
    return "; ".join(
        [
            *([f"chparam {settings}{top}"] if settings else []),
            f"synth_ice40 -top {top}",
            "setattr -unset keep_hierarchy",
            "setattr -mod -unset keep_hierarchy",
            "flatten",
            f"rename -top {top}",
        ]
    )
