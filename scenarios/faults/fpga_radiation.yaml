description: >-
  An FPGA under radiation, at an accelerated rate: each protection of its block RAM, with and without scrubbing.
  `noisyvote inject` on this scenario gives the FIT at the field rate.

seed: 1
data: {name: diabetes}
ensemble: {kind: bagging, size: 10, max_depth: 5}
memory: {bits: 16, inputs: rank, protection: none, scrub_every_s: 1}
format: {kind: fixed, bits: 16}

faults:
  - {kind: upset, fit_per_mbit: 500, acceleration: 5e12, adjacent: [0.95, 0.05]}

combiners: [bem, median]
run: {trials: 20, inferences: 30000, tolerance: 5}

sweep:
  memory.protection: [none, parity, secded, tmr]
  memory.scrub_every_s: {every second: 1, never: null}
