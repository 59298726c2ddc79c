"""Simulated data with a known truth, and campaigns of fits to them."""
