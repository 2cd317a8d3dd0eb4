description: >-
  All ten nodes run on the Verilog node under Verilator, and its cycle counts at 40 MHz are their compute times.

seed: 1
data: {name: diabetes}
ensemble: {kind: bagging, size: 10, max_depth: 5}
memory: {bits: 16, protection: secded, scrub_every_s: 1}
faults:
  - {kind: upset, rate_per_bit_s: 0.005}
devices:
  - {kind: verilator, clock_hz: 40e6}
combiners: [bem]
run: {trials: 4, inferences: 5000}
