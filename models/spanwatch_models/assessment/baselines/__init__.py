"""What counts as normal: learning it, its oddities, and its description."""
