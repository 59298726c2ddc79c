"""From a Problem to its Result."""

from collections.abc import MutableMapping
from functools import partial
from importlib.metadata import version

from askance.inference.budget import error_budget, frozen_shift
from askance.inference.findings import Finding, by_level
from askance.inference.prior_findings import against_priors
from askance.inference.problem import Problem
from askance.inference.result import Result
from askance.inference.sampling import Progress, sample
from askance.inference.smc import Run
from askance.precision import in_float64

_LIBRARIES = ("askance", "jax", "blackjax", "numpy", "scipy", "speclite", "sncosmo", "astropy")


@in_float64
def solve(
    problem: Problem,
    seed: int,
    finished: MutableMapping[str, Run],
    progress: Progress,
    with_budget: bool,
) -> Result:
    problem, evaluations, tag = problem.prepared(), 0, ""
    while True:
        found = sample(problem, seed, finished, progress, tag)
        runs, positions, weighed, values, convergence, spent = found
        evaluations += spent
        if (refined := problem.refined(values)) is None:
            break
        problem, tag = refined, f"{tag}refined-"
        progress = partial(_again, progress)
    sampled = problem.priors.sampled

    budget = {}
    if with_budget and not convergence.faults:
        budget = dict(
            error_budget(
                problem,
                values,
                positions,
                weighed,
                evaluations,
                seed,
                finished,
                lambda done: progress("Weighing the errors", done),
            )
        )
    if convergence.faults:
        text = (
            f"NOT CONVERGED: {'; '.join(convergence.faults)}. Do not quote these numbers. Narrower "
            "priors, fewer parameters or larger systematics make a posterior easier to sample."
        )
        verdict = Finding("alarm", text)
    else:
        text = (
            f"Converged: {len(runs)} independent runs agree, with at least "
            f"{convergence.ess.min():.0f} effective samples for every parameter."
        )
        verdict = Finding("note", text)
    findings = [
        verdict,
        *(finding for term in problem.terms for finding in term.findings(values)),
        *against_priors(problem.priors, values, problem.natural_edges),
        *frozen_shift(budget, values),
        *problem.notes,
    ]
    return Result(
        samples={name: values[name] for name in (*sampled, *problem.derived)},
        log_likelihoods=weighed.log_likelihood,
        log_evidence=convergence.log_evidence,
        log_evidence_error=convergence.log_evidence_error,
        converged=not convergence.faults,
        findings=by_level(findings),
        ess=dict(zip(sampled, convergence.ess.tolist(), strict=True)),
        r_hat=dict(zip(sampled, convergence.r_hat.tolist(), strict=True)),
        log_evidence_by_run=[run.log_evidence for run in runs],
        evaluations=evaluations,
        budget=budget,
        observed=problem.observed(),
        record={
            "run": problem.record,
            "seed": seed,
            "versions": {name: version(name) for name in _LIBRARIES},
            "input_checksums": problem.inputs,
        },
    )


def _again(progress: Progress, label: str, done: float) -> None:
    progress(f"{label}, more accurately", done)
