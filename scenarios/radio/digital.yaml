description: >-
  The sensors of radio/analog send each score as four bits, at the same energy and noise density. Only the receiver
  knows the fades. A budget of 1 is 1 µJ for each inference.

seed: 1
data: {name: digits}
ensemble: {kind: bagging, size: 12, max_depth: 8}
channels:
  - {kind: path_loss, distance_m: [10, 20, 30, 40, 10, 20, 30, 40, 10, 20, 30, 40], exponent: 3, loss_at_1m_db: 40}
  - fading
  - {kind: digital, ebn0_db: 110.969}  # 2.5e-8 J a bit, over N0 = 2 × 1e-13 W × 1e-6 s
format: {kind: fixed, bits: 4}
gains: {kind: uniform}
energy: {link_j_per_bit: 2.5e-8}
combiners: [lmmse, guarded]
run: {trials: 5, inferences: 3600, paired_inferences: 0}

sweep:
  faults:
    honest: []
    one liar: [{kind: lying, nodes: [0], mode: push, towards: 8}]
  gains.budget: [1e-4, 1e-3, 1e-2, 1e-1]
