"""A forest to SQL: conditions, expressions, and one layered query."""
