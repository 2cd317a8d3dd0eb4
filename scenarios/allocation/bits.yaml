description: >-
  A total of bits is shared among sixteen boosted trees' words: evenly, or by how much each word matters.

seed: 1
data: {name: sine}
ensemble: {kind: gradient_boosting, size: 16, max_depth: 5, learning_rate: 0.5}
format: {kind: fixed, range: per_node}
allocation: {min_bits: 1, max_bits: 12}
combiners: [native, {kind: robust_lr, intercept: true}]
run: {trials: 20, inferences: 1000}

sweep:
  allocation.bits: [equal, importance]
  allocation.total_bits: [32, 40, 48, 64, 96]
