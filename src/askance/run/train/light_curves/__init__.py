"""From a spec to a surrogate of spectra or per-band light curves."""
