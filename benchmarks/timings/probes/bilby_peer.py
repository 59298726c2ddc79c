"""bilby with IMRPhenomXHM, on the data of a Segment."""

import logging
from collections.abc import Callable, Iterator

import bilby
import numpy as np
from bilby.gw import likelihood, source

import askance

bilby.core.utils.logger.setLevel(logging.ERROR)


def generator(
    duration: float, rate: float, model: Callable = source.lal_binary_black_hole
) -> bilby.gw.WaveformGenerator:
    arguments = {"reference_frequency": 20.0, "minimum_frequency": 20.0}
    return bilby.gw.WaveformGenerator(
        duration,
        rate,
        frequency_domain_source_model=model,
        waveform_arguments=arguments | {"waveform_approximant": "IMRPhenomXHM"},
    )


def likelihoods(segment: askance.Segment, fiducial: dict) -> Iterator[tuple[str, bilby.Likelihood]]:
    """The plain one, and relative binning."""
    sites, frequency = bilby.gw.detector.InterferometerList(segment.detectors), segment.frequency
    duration, rate = segment.duration, 2 * frequency[-1]
    for site, data, psd in zip(sites, segment.data, segment.psd, strict=True):
        site.minimum_frequency, site.maximum_frequency = frequency[[0, -1]]
        site.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=frequency, psd_array=psd
        )
        shifted = data * np.exp(2j * np.pi * frequency * segment.start)
        from_zero = np.pad(shifted, (round(frequency[0] * duration), 0))
        start = segment.trigger_time + segment.start
        site.set_strain_data_from_frequency_domain_strain(from_zero, rate, duration, start)
    yield "bilby", likelihood.GravitationalWaveTransient(sites, generator(duration, rate))
    on_bins = generator(duration, rate, source.lal_binary_black_hole_relative_binning)
    binned = likelihood.RelativeBinningGravitationalWaveTransient
    yield "relative_binning", binned(sites, on_bins, fiducial_parameters=fiducial)
