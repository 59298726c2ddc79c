"""A run file's `strain` section becomes a Segment."""

from collections.abc import Mapping

from askance.errors import InputError, located
from askance.gw.design import DESIGNS, design_spectrum
from askance.gw.detectors import known_detectors
from askance.gw.segment import Segment, condition, frequencies, span_needed
from askance.gw.spectrum import Spectrum, read_spectrum
from askance.gw.strain import Strain
from askance.gw.strain_file import read_strain
from askance.run.loading import Finder
from askance.run.schema import StrainSection


def load_segment(section: StrainSection, find: Finder) -> Segment:
    frequencies(section.duration, section.frequency_range)
    spectra = _spectra(section, find)
    strain, trigger = _fetched(section) if section.event else _read(section, find)
    try:
        return condition(
            strain,
            trigger_time=trigger,
            duration=section.duration,
            frequency_range=section.frequency_range,
            post_trigger=section.post_trigger,
            spectra=spectra,
        )
    except InputError as error:
        message = str(error)
        for name in section.asd:
            message = message.replace(f"strain.psd.{name}", f"strain.asd.{name}", 1)
        raise InputError(message) from None


def _spectra(section: StrainSection, find: Finder) -> dict[str, Spectrum]:
    spectra = {}
    for kind, files in (("psd", section.psd), ("asd", section.asd)):
        for name, file in files.items():
            with located(f"strain.{kind}.{name}"):
                if name in spectra:
                    raise InputError("this detector has a `psd` too. Give one of the two.")
                is_design = file in DESIGNS
                spectra[name] = (
                    design_spectrum(file) if is_design else read_spectrum(find(file), kind)
                )  # type: ignore[arg-type]
    return spectra


def _fetched(section: StrainSection) -> tuple[Mapping[str, Strain], float]:
    from askance.gw.open_data import fetch_event

    if section.files or section.channels:
        raise InputError("strain.event: give an event, or files and channels, but not both.")
    first, last = span_needed(0.0, section.duration, section.post_trigger)
    rate = 4096 if section.frequency_range[1] <= 2048 else 16384
    seconds = 2 * max(-first, last)
    strain, time = fetch_event(
        section.event or "", section.detectors, seconds=seconds, sample_rate=rate
    )
    return strain, time if section.trigger_time is None else section.trigger_time


def _read(section: StrainSection, find: Finder) -> tuple[Mapping[str, Strain], float]:
    if not section.files:
        raise InputError("strain: give `files` for each detector, or an `event`, as in GW150914.")
    if (trigger := section.trigger_time) is None:
        raise InputError("strain.trigger_time: this key is missing. Give the event's GPS time.")
    with located("strain.files"):
        known_detectors(section.files)
    for key, names in (("detectors", section.detectors or ()), ("channels", section.channels)):
        if absent := [name for name in names if name not in section.files]:
            raise InputError(f"strain.{key}: {absent[0]} has no entry under `files`.")
    strain, around = {}, span_needed(trigger, section.duration, section.post_trigger)
    for name in section.detectors or section.files:
        with located(f"strain.files.{name}"):
            paths = [find(file) for file in section.files[name]]
            strain[name] = read_strain(
                paths, name, channel=section.channels.get(name), around=around
            )
    return strain, trigger
