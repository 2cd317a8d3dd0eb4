description: >-
  Two of four nodes run as C firmware on an emulated Cortex-M3, with upsets in its real memory.

seed: 1
data: {name: diabetes}
ensemble: {kind: bagging, size: 4, max_depth: 5}
memory: {bits: 16, protection: parity, scrub_every_s: 0.5}
faults:
  - {kind: upset, rate_per_bit_s: 0.005}
channels:
  - {kind: awgn, snr_db: 10}
devices:
  - {kind: qemu, nodes: [0, 1]}
combiners: [bem]
run: {trials: 4, inferences: 2000}
