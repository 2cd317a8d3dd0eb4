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
| Gaps in an export | Taken in a column where the table has one, where a pipeline fills them, or where the trees show
  that training had some. Elsewhere, and under `data.gaps: drop`, a gap is refused as a bad input |
| An offset in a tree | In summed regression it moves to the base score, so that it does not set the words' range |

Only what is known is accepted, so an unknown entry, kind of split or objective is refused. So are several targets,
vector leaves, survival and ranking objectives, linear boosters and leaves, `pred_early_stop`, extra trees with
categorical features, an `init` estimator, scikit-learn's AdaBoost, and files over 500 MB.

In the code, these ensembles' nodes run `noisyvote_hw.programs.trees`.
"""
