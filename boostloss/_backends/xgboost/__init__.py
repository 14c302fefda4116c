"""The code that is specific to XGBoost."""
