"""Recordings, temperature logs and tables, as loggers and people save them."""
