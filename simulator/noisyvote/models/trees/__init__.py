"""Ensembles of decision trees, trained here or imported. Their nodes run `noisyvote_hw.programs.trees`.

An imported model predicts as its library does, though sums may differ in their last digits. A fitted object is compared
with its own `predict`, on rows that lie on its thresholds and have gaps and categories.

| Matter | What is kept |
|---|---|
| A row on a threshold | XGBoost goes right, and scikit-learn and LightGBM left. LightGBM and `HistGradientBoosting`
  compare in float64, and the others in float32 |
| Early stopping | The trees that the saved object predicts with: up to the best round, but all of them for an XGBoost
  `Booster` |
| Missing values | The model's own branches, also under `zero_as_missing` and XGBoost's `missing` |
| An offset in a tree | In summed regression it moves to the base score, so that it does not set the words' range |

Only what is known is accepted, so an unknown entry, kind of split or objective is refused. So are several targets,
vector leaves, survival and ranking objectives, linear boosters and leaves, `pred_early_stop`, extra trees with
categorical features, an `init` estimator, scikit-learn's AdaBoost, and files over 500 MB.

What a file does not record cannot be kept: XGBoost's `base_margin`, LightGBM's `init_score`, and from XGBoost 2 on its
`missing` or a sparse matrix. So an XGBoost model is refused if a feature holds a likely marker such as -999, or if its
loss halves when zeros count as missing, until `data.missing` says `[-999]`, `[0]` or `[]`.

In the code, these ensembles' nodes run `noisyvote_hw.programs.trees`.
"""
