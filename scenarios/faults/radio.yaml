description: >-
  Radio links with Rician block fading, outages and impulsive interference, on top of thermal noise.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: real_adaboost, size: 30}
format: {kind: fixed, bits: 8}

channels:
  - {kind: fading, k_factor: 2, block: 50, outage_db: -15}
  - {kind: awgn, snr_db: 0}
  - {kind: impulsive, rate: 0.005, variance: 100}

combiners: [unweighted, reweighted, majority, guarded]
run: {trials: 20, inferences: 20000}

sweep:
  channels.awgn.snr_db: [-10, -5, 0, 5, 10]
