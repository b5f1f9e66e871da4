"""Which bridges of a portfolio to analyse first. This has nothing to do with the verdicts of monitoring."""
