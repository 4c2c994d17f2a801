"""The best model within a budget of rules."""
