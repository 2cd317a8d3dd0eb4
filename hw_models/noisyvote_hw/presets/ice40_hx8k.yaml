description: The exported Verilog on one iCE40 HX8K at 40 MHz, with up to 2,048 words a node and a wired link.

values:
  memory: {bits: 16, inputs: rank}
  format: {kind: fixed, bits: 16}
  processor:
    {chip: ice40_hx8k, branch_cycles: 3, leaf_cycles: 2, parity_cycles: 1, secded_cycles: 2, tmr_cycles: 3,
     words: 2048, features: 512, value_bits: 16}
  timing:
    clock_hz: 4.0e+7
    compute: {kind: constant, mean_s: 0}
    link: {kind: constant, mean_s: 2.0e-5}
  energy: {cycle_j: 5.0e-10, link_j_per_bit: 1.0e-10, idle_w: 5.0e-3, scrub_j_per_bit: 1.0e-11}
  faults:
    - {kind: upset, fit_per_mbit: 500}

sources:
  memory.bits: >-
    The Verilog node's value width, at which `noisyvote device build bitstream` fits 2,048 words, with the buffers,
    in 29 of the HX8K's 32 block RAMs.
  format.bits: The width of a leaf value in the Verilog node.
  processor.branch_cycles: &clocked Counted by the Verilog node under Verilator.
  processor.leaf_cycles: *clocked
  processor.parity_cycles: *clocked
  processor.secded_cycles: *clocked
  processor.tmr_cycles: *clocked
  processor.words: &reported What the Verilog node reports to `noisyvote device check verilator`.
  processor.features: *reported
  processor.value_bits: *reported
  timing.clock_hz: A clock that the routed design meets (`noisyvote device build bitstream --clock-hz 40e6`).
  timing.compute.mean_s: The circuit spends no time beside its clocks.
  timing.link.mean_s: "Illustrative: two UART characters at 1 Mbaud."
  energy.cycle_j: "Illustrative: 20 mW at 40 MHz."
  energy.link_j_per_bit: "Illustrative: about one charge of a 10 pF trace to 3.3 V."
  energy.idle_w: "Illustrative: a small FPGA whose clock keeps running."
  energy.scrub_j_per_bit: "Illustrative: a flat 10 pJ for each bit rewritten."
  faults.upset.fit_per_mbit: "Illustrative: a rate for SRAM on the ground, and not a measurement of this part."
