"""The calibration envelopes of a network, bound to a segment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located
from askance.gw.data.segment import Segment
from askance.gw.distortions.calibration import Calibration
from askance.gw.distortions.distortion import Distortion
from askance.inference.findings import Finding


class Calibrations(NamedTuple):
    """`corrections` (D, F) multiply the signal, and `distortions` are what remains uncertain."""

    envelopes: dict[str, Calibration]
    corrections: np.ndarray
    distortions: tuple[Distortion, ...]
    notes: list[Finding]

    @classmethod
    def of(
        cls,
        given: Mapping[str, Calibration],
        segment: Segment,
        components: int,
        band: Sequence[float],
    ) -> "Calibrations":
        envelopes, distortions, corrections = {}, [], np.ones(segment.data.shape, complex)
        for name, envelope in given.items():
            with located(f"strain.calibration.{name}"):
                if name not in segment.detectors or not isinstance(envelope, Calibration):
                    known = ", ".join(segment.detectors)
                    raise InputError(f"give envelopes only for detectors with strain: {known}.")
                row, envelopes[name] = segment.detectors.index(name), envelope.for_detector(name)
                corrections[row] = envelopes[name].correction(
                    segment.frequency.clip(band[0], band[1])
                )
                distortions.append(envelopes[name].distortion(row, name, components, band))
        notes = []
        if exact := [name for name in segment.detectors if name not in given]:
            text = (
                f"The calibration of {', '.join(exact)} is taken as exact: no envelope was given."
            )
            notes.append(Finding("note", text))
        return cls(envelopes, corrections, tuple(distortions), notes)

    def applied(self, segment: Segment) -> Segment:
        """Dividing the data and their noise gives the likelihood of multiplying the signal."""
        psd = segment.psd / np.abs(self.corrections) ** 2
        return replace(segment, data=segment.data / self.corrections, psd=psd)

    def describe(self) -> dict[str, Any]:
        described = {name: envelope.describe() for name, envelope in self.envelopes.items()}
        return {"calibration": described} if described else {}
