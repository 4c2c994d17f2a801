"""A model in words: its summary, rules, reasons and importances."""
