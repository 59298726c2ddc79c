"""Training a surrogate of spectra or of per-band light curves."""

from askance.inference.findings import Finding, abridged, count
from askance.lightcurve.simulations.library import Library
from askance.lightcurve.spectral.training import Training
from askance.run.train.light_curves.sources import library_of
from askance.run.train.light_curves.spec import LightCurveSpec
from askance.run.train.simulator import Job
from askance.run.train.trained import Trained

_MOST_NAMED, _FEW = 40, 25


def training_of(spec: LightCurveSpec, library: Library) -> Training:
    about = spec.about() | {"name": spec.name, "cite": spec.cite or library.cite}
    return Training(library, about, spec.saturating)


def train(spec: LightCurveSpec, job: Job) -> Trained:
    library, findings = library_of(spec, job)
    findings += [Finding("note", text) for text in library.notes]
    outcome = training_of(spec, library).run(job.say)
    if len(outcome.broken):
        named = abridged(library.labels[outcome.broken].tolist(), _MOST_NAMED, "; ")
        text = (
            f"Left out as broken, since they end early or those nearby contradict them: {named}. "
            "If they are sound, the model is wrong there and needs more simulations."
        )
        findings.append(Finding("warning", text))
    if outcome.untested:
        text = (
            f"There are too few values of {', '.join(outcome.untested)} to spare one for the "
            "test, so the error between those values is not tested. Four are enough."
        )
        findings.append(Finding("warning", text))
    if (simulations := len(set(library.simulation))) < _FEW:
        text = f"With only {simulations} simulations, the size of the error is itself uncertain."
        findings.append(Finding("warning", text))
    spectra, last = outcome.surrogate.spectra, outcome.surrogate.about["time_range"][1]
    if cut := int(spectra.doubt[:, spectra.knot_times <= last].any(axis=1).sum()):
        text = (
            f"{count(cut, 'run')} ended early, and faded on as their neighbours do, with an error."
        )
        findings.append(Finding("note", text))
    return Trained(
        outcome.surrogate.save, outcome.assessment, outcome.method, findings, library.cite
    )
