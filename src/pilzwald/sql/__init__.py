"""A forest to SQL. The query is a chain of layers: values, bins, points, probabilities. `query.py` joins them."""
