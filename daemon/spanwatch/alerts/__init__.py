"""Alerts: when they open and close, what people can do with them, and how they reach people."""
