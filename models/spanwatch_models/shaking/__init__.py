"""Earthquakes and impacts: telling them from traffic, and what they did to the modes."""
