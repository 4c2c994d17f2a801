"""A model and a table to points, probabilities and classes."""
