"""From time stamps, which may be rounded or jittery, to a rate and the gaps."""
