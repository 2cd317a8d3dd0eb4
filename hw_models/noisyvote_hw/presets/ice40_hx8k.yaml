description: The Verilog node on an iCE40 HX8K at 40 MHz, with a depth-6 tree in block RAM and a wired link.

values:
  memory: {bits: 16, inputs: rank}
  format: {kind: fixed, bits: 16}
  timing:
    compute: {kind: constant, mean_s: 5.0e-7}
    link: {kind: constant, mean_s: 2.0e-5}
  energy: {compute_j: 1.0e-8, link_j_per_bit: 1.0e-10, idle_w: 5.0e-3, scrub_j_per_bit: 1.0e-11}
  faults:
    - {kind: upset, fit_per_mbit: 500}

sources:
  memory.bits: >-
    The Verilog node's value width, at which `noisyvote device build bitstream` fits 2,048 words, with the buffers,
    in 29 of the HX8K's 32 block RAMs.
  format.bits: The width of a leaf value in the Verilog node.
  timing.compute.mean_s: >-
    Measured in simulation: 20 cycles for an unprotected depth-6 tree (`python scripts/benchmark_devices.py`), at a
    clock of 40 MHz that the routed design meets (`noisyvote device build bitstream --clock-hz 40e6`).
  timing.link.mean_s: "Illustrative: two UART characters at 1 Mbaud."
  energy.compute_j: "Illustrative: 20 mW for 0.5 µs."
  energy.link_j_per_bit: "Illustrative: about one charge of a 10 pF trace to 3.3 V."
  energy.idle_w: "Illustrative: a small FPGA whose clock keeps running."
  energy.scrub_j_per_bit: "Illustrative: a flat 10 pJ for each bit rewritten."
  faults.upset.fit_per_mbit: "Illustrative: a rate for SRAM on the ground, and not a measurement of this part."
