"""Verdicts for a whole table of frequencies at once, with no shapes and no structural model."""
