description: >-
  Thirty sensor nodes on links of three qualities share a power budget. How much does each policy need?
  `optimal` gains are the best for the unweighted sum, and `joint` for the weighted one.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 30}
format: {kind: fixed, bits: 8}
gains: {kind: uniform, constraint: power}
channels:
  - kind: awgn
    variance: [1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16, 1, 4, 16]
combiners: [unweighted, reweighted]
run: {trials: 20, inferences: 10000}

sweep:
  gains.kind: [uniform, optimal, joint]
  gains.budget: [2, 5, 10, 20, 50, 100]
