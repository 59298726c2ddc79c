"""A run file's `strain` section becomes a Segment."""

from collections.abc import Mapping
from typing import Any

from askance.errors import InputError, located
from askance.gw.data import window
from askance.gw.data.design import DESIGNS, design_spectrum
from askance.gw.data.detectors import known_detectors
from askance.gw.data.segment import Segment, condition, frequencies, span_needed
from askance.gw.data.spectrum import Spectrum, read_spectrum
from askance.gw.data.strain import Strain
from askance.gw.data.strain_file import read_strain
from askance.gw.data.stretch import Stretch
from askance.gw.distortions.calibration import Calibration, read_calibration
from askance.run.loading import Finder
from askance.run.schema import StrainSection

Span = tuple[float, float]
# By domain. The first of each must be given.
_KEYS = {"frequency": ("duration", "post_trigger"), "time": ("window", "sky")}


def load_segment(section: StrainSection, find: Finder) -> Segment | Stretch:
    """A Stretch for the time domain."""
    span = span_of(section)
    spectra = load_spectra(section, find)
    strain, trigger = _fetched(section, span) if section.event else _read(section, span, find)
    common: dict[str, Any] = {"frequency_range": section.frequency_range, "spectra": spectra}
    try:
        if section.window:
            return window.condition_window(
                strain, trigger_time=trigger, window=section.window, sky=section.sky, **common
            )
        return condition(
            strain,
            trigger_time=trigger,
            duration=section.duration or 0.0,
            post_trigger=section.post_trigger,
            **common,
        )
    except InputError as error:
        message = str(error)
        for name in section.asd:
            message = message.replace(f"strain.psd.{name}", f"strain.asd.{name}", 1)
        raise InputError(message) from None


def load_calibration(section: StrainSection, find: Finder) -> dict[str, Calibration]:
    envelopes = {}
    for name, file in section.calibration.items():
        with located(f"strain.calibration.{name}"):
            envelopes[name] = read_calibration(find(file))
    return envelopes


def span_of(section: StrainSection) -> tuple[float, float]:
    """The seconds about the trigger that are needed. Refuses the keys of the other domain."""
    needed = _KEYS[section.domain][0]
    for domain, keys in _KEYS.items():
        if domain != section.domain and (stray := sorted(set(keys) & section.model_fields_set)):
            raise InputError(f"strain.{stray[0]}: this key is for `domain: {domain}` only.")
    if getattr(section, needed) is None:
        description = StrainSection.model_fields[needed].description
        raise InputError(f"strain.{needed}: this key is missing. Give {description}.")
    if section.window:
        return window.span_needed(0.0, section.window)
    frequencies(section.duration or 0.0, section.frequency_range)
    return span_needed(0.0, section.duration or 0.0, section.post_trigger)


def load_spectra(section: StrainSection, find: Finder) -> dict[str, Spectrum]:
    spectra = {}
    kind: Any
    for kind, files in (("psd", section.psd), ("asd", section.asd)):
        for name, file in files.items():
            with located(f"strain.{kind}.{name}"):
                if name in spectra:
                    raise InputError("this detector has a `psd` too. Give one of the two.")
                is_design = file in DESIGNS
                spectra[name] = (
                    design_spectrum(file) if is_design else read_spectrum(find(file), kind)
                )
    return spectra


def _fetched(section: StrainSection, span: Span) -> tuple[Mapping[str, Strain], float]:
    from askance.gw.data.open_data import fetch_event

    if section.files or section.channels:
        raise InputError("strain.event: give an event, or files and channels, but not both.")
    rate = 4096 if section.frequency_range[1] <= 2048 else 16384
    seconds = 2 * max(-span[0], span[1])
    strain, time = fetch_event(
        section.event or "", section.detectors, seconds=seconds, sample_rate=rate
    )
    return strain, time if section.trigger_time is None else section.trigger_time


def _read(section: StrainSection, span: Span, find: Finder) -> tuple[Mapping[str, Strain], float]:
    if not section.files:
        raise InputError("strain: give `files` for each detector, or an `event`, as in GW150914.")
    if (trigger := section.trigger_time) is None:
        raise InputError("strain.trigger_time: this key is missing. Give the event's GPS time.")
    with located("strain.files"):
        known_detectors(section.files)
    for key, names in (("detectors", section.detectors or ()), ("channels", section.channels)):
        if absent := [name for name in names if name not in section.files]:
            raise InputError(f"strain.{key}: {absent[0]} has no entry under `files`.")
    strain, around = {}, (trigger + span[0], trigger + span[1])
    for name in section.detectors or section.files:
        with located(f"strain.files.{name}"):
            paths = [find(file) for file in section.files[name]]
            strain[name] = read_strain(
                paths, name, channel=section.channels.get(name), around=around
            )
    return strain, trigger
