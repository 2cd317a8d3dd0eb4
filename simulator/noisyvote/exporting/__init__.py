"""Writing one design as C and as memory files for the RTL, with test vectors from the simulator.

`export` runs the scenario with every trial frozen at the design that it writes, and judges each requirement that
applies to its combiner or to the hardware. A sweep must be held at one design with `--set`. The files are written
whatever the verdict. Links and the deadline are simulated, but not exported. A scenario with a recorded device is not
judged.

| In the folder | Content |
|---|---|
| `README.md` | The verdicts, the assumptions of use, sizes, features and classes, and how to integrate on one chip or
  several |
| `export.json` | The design's hash, the verdicts, the assumptions of use, and the SHA-256 of each file |
| `c/` | C99, which also builds as C++17, with no heap, library or floating-point arithmetic |
| `rtl/` | The Verilog, with its images and parameters. Networks have none |
| `check/` | The test vectors, which are made from the model's thresholds and hold no row of the table |

| `make` | What it does |
|---|---|
| `check`, `check-qemu` | Runs the vectors through the C, on this computer or on an emulated Cortex-M3 |
| `size` | Prints the flash and RAM on a Cortex-M3 |
| `check-rtl`, `check-netlist` | Runs the vectors through the Verilog and its scrubber, or through the synthesised
  netlist |
| `predict ROWS=file.csv`, `predict-rtl ROWS=file.csv` | Prints `answer,status` for each row. The file is UTF-8, with
  commas, semicolons or tabs. With a header, its columns may be in any order and among others |
| `ice40` | Builds `build/rtl/ensemble.bin`, or says by how much it does not fit. It takes `PCF`, `CLOCK_HZ` and
  `COPIES`. If the router takes over `ROUTE_S` seconds, the next of `SEEDS` is tried |
| `ice40-nodes FIRST=0 LAST=1`, `ice40-combiner` | Builds some nodes or the combiner for a chip of their own.
  `TAKES_SAMPLES=1` suits analog links |

These are refused: any combiner but the linear ones, `majority`, `median` and `trimmed_mean`; `fixed_point: false`;
nodes without `memory`; a plug-in's format; and a design that does not fit.
"""
