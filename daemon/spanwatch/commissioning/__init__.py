"""`spanwatch check`: what works at a site, and what to fix before leaving it. It stores nothing."""

from spanwatch.commissioning.checking import check_site

__all__ = ["check_site"]
