"""A module for each format. Its `read_series(source)` gives the channels that the file stores together."""
