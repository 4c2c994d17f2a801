"""The classic method: independent trees."""
