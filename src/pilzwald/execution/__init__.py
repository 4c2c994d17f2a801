"""Scores and reasons for rows of any number: as batches, as a table in their database, or as a Spark frame."""
