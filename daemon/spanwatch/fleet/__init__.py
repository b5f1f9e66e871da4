"""The hub: one subscriber that keeps the messages of many sites, and says which bridge to visit first."""
