"""Keeping the channels comparable with the baseline, through wiring mistakes, faults and new sensors."""
