"""From a spec to a surrogate of a binary's waveform."""
