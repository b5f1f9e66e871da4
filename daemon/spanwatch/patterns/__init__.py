"""Damage scenarios from the user's own model, and how well the measured frequencies tell them apart."""
