description: >-
  The networks of faults/networks on noisy links, with the same gain on every node or the same
  sum of squared gains. No bit of memory flips, so its protection plays no part.

seed: 1
data: {name: digits}
ensemble: {kind: network}
memory: {bits: 8}
channels: [{kind: awgn, variance: 0.1}]
combiners: [native, median]
run: {trials: 8, inferences: 1000, paired_inferences: 0}

sweep:
  ensemble:
    one: {kind: network, size: 1, hidden: [35], epochs: 20}
    three: {kind: network, size: 3, hidden: [35], epochs: 20}
    nine: {kind: network, size: 9, hidden: [11], epochs: 20}
  gains:
    each node: null
    shared: {kind: uniform, budget: 1}
