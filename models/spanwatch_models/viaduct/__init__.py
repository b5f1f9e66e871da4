"""Spans that are parted by joints: what leaks between them, and what they tell of each other."""
