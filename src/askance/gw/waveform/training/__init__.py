"""From simulated waveforms to the tables of a `BinaryModel`. No fit needs any of this."""
