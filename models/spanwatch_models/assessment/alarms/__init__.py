"""The tests that set the recent windows against the baseline, and the grounds for an alarm that they give."""
