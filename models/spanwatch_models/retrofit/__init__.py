"""Carrying what was learned of a bridge across works that changed it."""
