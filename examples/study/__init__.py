"""Data loading, models and figure output for the examples."""
