"""Encoded rows to terms. Each method is a package with a `learner.py`."""
