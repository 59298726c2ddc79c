"""Surrogates of synchrotron afterglows, which exact scaling relations make small."""
