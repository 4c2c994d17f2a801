"""Running a model on rows of any number, in Python or in the engine that holds them: scores, sums and new tables."""
