"""Running a model's SQL in the user's database, and comparing its answers with Python's. Only SELECTs are sent."""
