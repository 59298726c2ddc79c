"""Gravitational waves: strain, noise, detectors, the waveform and its likelihood."""
