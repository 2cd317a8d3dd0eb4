description: >-
  The regression paper's Figure 2: the gain of each robust method over its twin, on six data sets.
  The paper does not say how its noise is spread; with equal links robust BEM is BEM, so unequal ones are run too.
  Two of the sets are downloaded.

seed: 1
data: {name: sine, train_fraction: 0.2, independent: true}  # the paper splits white_wine's repeated rows singly
ensemble: {kind: bagging, size: 10, max_depth: 6}
channels:
  - {kind: awgn, snr_db: -30}
combiners: [bem, robust_bem, gem, robust_gem, lr, robust_lr]
run: {trials: 40, inferences: 15000, paired_inferences: 0}

sweep:
  data.name: [sine, linear, exponential, king_county, diabetes, white_wine]
  channels.awgn.profile:
    equal: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
    unequal: [20, 20, 20, 20, 20, 1, 1, 1, 1, 1]
  channels.awgn.snr_db: [-30, -25, -20, -15, -10, -5, 0, 10, 20]
