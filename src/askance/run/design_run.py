"""A `strain` section with noise curves and no files: its truth is injected, with no noise."""

from collections.abc import Mapping
from typing import Any

from askance.errors import InputError, located
from askance.gw.data.segment import Segment
from askance.gw.distortions.calibration import Calibration
from askance.gw.distortions.calibrations import Calibrations
from askance.gw.parameters import stated_priors
from askance.run.injection import design_segment, model_strain, sampled_strain, with_signal
from askance.run.loading import Finder
from askance.run.schema import StrainSection
from askance.run.strain import load_spectra
from askance.run.truth import Truth


def injected_segment(
    section: StrainSection,
    find: Finder,
    truth: Truth,
    model: Any,
    priors: Mapping[str, Any],
    calibration: Mapping[str, Calibration],
) -> Segment:
    for key in ("window", "sky", "channels", "detectors", *["domain"] * (section.domain == "time")):
        if getattr(section, key):
            raise InputError(
                f"strain.{key}: this needs `files` or an `event`. Without them the detectors are "
                "those under `psd` and `asd`, in the frequency domain."
            )
    stated = stated_priors(priors)
    truth.check_priors(stated)
    point, trigger = {**stated.fixed, **truth.point}, section.trigger_time
    trigger = point.get("geocent_time") if trigger is None else trigger
    if trigger is None:
        raise InputError("truth: no value was given for geocent_time.")
    if section.duration is None:
        raise InputError("strain.duration: this key is missing. Give the seconds to analyse.")
    segment = design_segment(
        load_spectra(section, find),
        trigger_time=trigger,
        duration=section.duration,
        frequency_range=section.frequency_range,
        post_trigger=section.post_trigger,
    )
    if truth.signal is None:
        strain = model_strain(segment, truth.model or model, point)[0]
    else:
        with located("truth.file"):
            strain = sampled_strain(segment, truth.signal)
    # The detectors record the signal as the likelihood will expect them to.
    band = segment.frequency[[0, -1]].tolist()
    return with_signal(segment, strain * Calibrations.of(calibration, segment, 1, band).corrections)
