"""Encoded rows to trees."""
