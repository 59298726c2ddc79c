"""Smooth errors of strain: systematics, their default budget, and calibration."""
