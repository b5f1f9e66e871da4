"""Verdicts and a control chart for a table of frequencies from any other system."""
