"""Figures, the HTML report, and the same in plain text."""
