"""Results and raw data as files for other programs. Memory holds one window at most, whatever the period."""
