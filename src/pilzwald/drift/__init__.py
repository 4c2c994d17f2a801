"""How new rows differ from those of training."""
