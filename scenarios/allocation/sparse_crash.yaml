description: >-
  Joint gains put the power into a few nodes, and node 0 is the chief of them. This is what its crash costs,
  and what a floor under the gains buys back.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 60}
channels:
  - {kind: awgn, snr_db: -10}
combiners: [reweighted, guarded]
run: {trials: 20, inferences: 10000}

sweep:
  gains:
    uniform: uniform
    joint: joint
    joint with spares: {kind: joint, min_gain: 0.7}
  faults:
    sound: []
    node 0 down: [{kind: crash, nodes: [0]}]
    nodes 0 and 1 down: [{kind: crash, nodes: [0, 1]}]
