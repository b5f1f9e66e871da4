"""Declared works: the coarse watch while they last, and the baseline that follows them."""
