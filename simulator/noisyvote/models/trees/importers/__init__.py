"""Models that were trained with XGBoost, LightGBM, CatBoost or scikit-learn, or that were saved as ONNX."""
