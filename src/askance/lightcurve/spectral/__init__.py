"""Surrogates of simulated spectra or per-band light curves."""
