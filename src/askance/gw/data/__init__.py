"""Detectors, strain, noise spectra and conditioning."""
