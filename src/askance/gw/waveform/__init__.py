"""Waveforms, their errors, and how detectors see them."""
