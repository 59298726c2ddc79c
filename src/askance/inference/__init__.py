"""Priors, problems, sampling and results. Nothing here knows any astronomy."""
