"""Simulated photometry with a known truth."""
