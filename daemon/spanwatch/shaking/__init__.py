"""Earthquakes and impacts: caught in the recorder, then published and compared in the daemon."""
