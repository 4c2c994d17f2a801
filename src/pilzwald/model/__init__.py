"""The trained model as plain data, and its file."""
