"""How good a model is on labelled rows, and where to cut it off."""
