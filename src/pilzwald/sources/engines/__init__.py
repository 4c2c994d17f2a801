"""Rows that stay in an engine: a database or Spark."""
