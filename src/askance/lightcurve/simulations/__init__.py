"""Simulated light curves and spectra, from files as their authors publish them."""
