"""Portfolio triage, after "Bayesian Surrogates for Risk-Aware Pre-Assessment of Aging Bridge Portfolios"."""
