"""The code that is specific to CatBoost."""
