"""What a model says to people."""
