"""The report's chapter on strain, and its figures."""
