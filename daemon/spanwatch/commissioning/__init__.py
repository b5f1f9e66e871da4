"""`spanwatch check`: what works at a site, and what to fix before leaving it. It stores nothing."""
