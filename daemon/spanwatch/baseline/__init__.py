"""What counts as normal: seeing it, and the acts of people that change it."""
