description: >-
  How short can the words be? Ten trees send 3 to 16 bits, over clean wires and over wires that flip bits.

seed: 1
data: {name: sine}
ensemble: {kind: bagging, size: 10, max_depth: 8}
format: {kind: fixed}
faults:
  - {kind: bit_flip, rate: 0}
energy: {link_j_per_bit: 2e-8}  # illustrative

combiners: [bem, median]
run: {trials: 20, inferences: 20000}

sweep:
  faults.bit_flip.rate: [0, 0.01]
  format.bits: [3, 4, 5, 6, 8, 12, 16]
