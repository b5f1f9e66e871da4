"""Thermometers and hygrometers, which are read beside any driver."""
