"""Injecting sampled upsets into the netlist of the exported Verilog.

Yosys synthesises the exported `ensemble` for the iCE40, once for each design, and upsets strike that netlist while it
runs evaluation rows. The scenario needs exactly one combiner, which can be exported, and all its nodes on one chip. A
copy without a fault runs beside every batch of 255 upsets, and must give the simulator's scores within the simulator's
clocks. Routing bits, pins, the clock, the reset and transients in the logic are not injected.

| Bits | Weight in the sample | The upset |
|---|--:|---|
| The 16 table bits of each LUT | 14 | Is there from the start, and stays |
| Flip-flops, and the block RAMs' output registers | 3 | Strikes at a random clock before a whole pass over the rows |
| The working block RAM of the coder, the nodes and the combiner | 3 | The same |

| Outcome | What the ports show. An upset counts as the last of these that it ever causes |
|---|---|
| masked | The same results, though perhaps from other scores |
| detected | `degraded`, `refused`, `failed` or `scrub_failed`, or no answer |
| hung | No `ready` or `done` within the export's time-out. The FMEDA counts it as detected |
| silent | A result that differs, on a row without any of those |

The design is that of the first trial, or of `run.freeze`. With several trainings, links or stuck nodes, the upper limit
counts every bit that is not shown to be masked or guarded. A LUT counts to the module of the nearest flip-flop that it
feeds. `scripts/strike_export.py` checks the outcomes with a test bench that shares no code with the injector.
"""
