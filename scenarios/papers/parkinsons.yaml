description: >-
  The classification paper's Figures 3 and 4 on the Parkinsons data: 30 stumps, over 500 splits.
  The data set is downloaded.

seed: 1
data: {name: parkinsons, train_fraction: 0.8, independent: true}  # the paper splits a subject's recordings singly
ensemble: {kind: real_adaboost, size: 30}
channels:
  - {kind: awgn, snr_db: -10}
combiners: [unweighted, reweighted]
run: {trials: 500, inferences: 4000, paired_inferences: 0}

sweep:
  channels.awgn.snr_db: [-30, -25, -20, -15, -10, -5, 0, 5, 10, 20]
