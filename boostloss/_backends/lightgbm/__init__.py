"""The code that is specific to LightGBM."""
