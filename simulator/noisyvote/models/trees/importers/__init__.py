"""Models that were trained with XGBoost, LightGBM or scikit-learn."""
