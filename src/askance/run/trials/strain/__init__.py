"""Simulated strain with a known truth."""
