"""A design in integers, and its circuit in Verilog: the one that is timed, injected and exported.

The top modules are `ensemble`, `node_group` and `combiner`, and each file explains its ports. While `ready` is high,
write each feature as a float32 with its index. Then raise `start`, and wait for `done`. The circuit needs no reset, and
is not ready for the first 64 clocks after configuration. It stops at a regressor's integer score, to which
`noisyvote_prediction` of the C, or the formula on the export's page, applies the scaling.

With `memory.scrub_every_s`, the `.bin` file holds an intact copy of the images at 0x40000. The scrubber reads it from
the SPI flash with the command `03`, at half the clock, after a reset and then once in each period. It holds up no
inference. If the flash is erased or holds another design, the node is left alone and `scrub_failed` rises.

| `hardening` | `COPIES` | An upset in one copy of the logic |
|---|--:|---|
| `none` | 1 | May change a result silently |
| `duplicated` | 2 | Is detected as soon as it reaches an output or a RAM's port |
| `triplicated` | 3 | Is outvoted, and the circuit does not say so |

An export takes the strongest hardening that its scenario names. Results and clock counts stay the same.

The copies run in lockstep, and share only the images. When no two agree, `failed` rises, and no answer is given until
the FPGA is configured again. A reset does not clear it, as a faulty copy may have written to the images. Each copy is
marked `keep_hierarchy` and `keep`, since synthesis would merge them. The site `rtl` checks Yosys's netlist for that,
and another tool's must be checked again. Nothing places the copies apart on the chip.
"""
