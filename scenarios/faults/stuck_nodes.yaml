description: >-
  Two of ten nodes stick ten seconds in, and one is repaired later. Nobody tells the combiner.
  The paper's robust weights follow them off course; the guard drops them, and lets the repaired one back in.

seed: 1
data: {name: sine, train_fraction: 0.2}
ensemble: {kind: bagging, size: 10, max_depth: 6}
format: {kind: fixed, bits: 8}

faults:
  - {kind: stuck_at, label: for_good, nodes: [2], value: 4, onset_s: 10}
  - {kind: stuck_at, label: repaired, nodes: [7], value: 1.5, onset_s: 20, end_s: 35}
  - {kind: bit_flip, rate: 1e-4}
channels:
  - {kind: awgn, snr_db: 0}

combiners: [robust_lr, median, guarded, oracle]
run: {trials: 20, inferences: 50000, tolerance: 0.25}

requirements:
  - {combiner: guarded, metric: nmse, at_most: 0.1}
