description: >-
  One node on your own board. Set its port; with no board, `noisyvote device serve qemu` prints one to use.

seed: 1
data: {name: diabetes}
ensemble: {kind: bagging, size: 4, max_depth: 5}
memory: {bits: 16, scrub_every_s: 0.5}
faults:
  - {kind: upset, rate_per_bit_s: 0.005}
devices:
  - {kind: serial, nodes: [0], url: /dev/ttyUSB0}
combiners: [bem]
run: {trials: 4, inferences: 1000}
