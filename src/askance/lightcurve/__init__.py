"""Photometry, bands, the observer, light-curve models and their likelihood."""
