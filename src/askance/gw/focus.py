"""A closer look at a loud signal, before it is sampled.

Its higher modes lead the search astray by many widths of the posterior. Then the sampler's
coordinates are bent about the wrong place, and the nodes serve the wrong waveforms.
"""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from askance.gw.coordinates import binary_coordinates
from askance.gw.likelihood.directions import at_most
from askance.gw.likelihood.examples import EXAMPLES
from askance.gw.likelihood.fast_path import FIRST_TOLERANCE, FastPath
from askance.gw.likelihood.node_choice import choose_nodes
from askance.gw.search import Pilot, examples_from
from askance.gw.term import StrainTerm
from askance.inference.moves import BRISK
from askance.inference.problem import Problem
from askance.inference.sampling import parameters_at
from askance.inference.smc import run_smc, weigh
from askance.inference.target import Point

# Signal-to-noise ratios: from which it pays, and at which the wide posterior is drawn.
LOUD, _SEEMS = 120.0, 70.0
_HERD, _MOST_EVALUATIONS = 192, 5e5
# In ln L, which is then taken to a low power.
_ROUGH = 1.0
# One example in this many keeps an inclination that brings out all modes.
_INCLINED = 8


def focused(problem: Problem) -> Problem:
    """The same posterior, with nodes and coordinates from one short run without errors."""
    term: Any = problem.terms[0]
    coordinates: Any = problem.coordinates
    path, power = term.path, min(_SEEMS / term.pilot.loudness, 1) ** 2
    plain = replace(path.whole, form="none", frozen=None, distortions=(), bases=())
    grid = choose_nodes(plain, path.examples, _ROUGH, is_rounded=True)
    rough = replace(term, path=FastPath.of(path.names, plain, path.examples, grid))
    target = _with(problem, rough, coordinates.without_trends(problem.priors)).target
    run = run_smc(
        target,
        np.random.SeedSequence(0),
        _HERD,
        rounds=1,
        final_power=power,
        most_evaluations=_MOST_EVALUATIONS,
        warming=BRISK,
    )
    if not run.finished:
        return problem
    best_first = np.argsort(-weigh(target, run.positions).log_likelihood, kind="stable")
    rows = best_first[:: len(best_first) // len(term.pilot.snr)]
    return _focused_on(problem, parameters_at(target, run.positions[rows]), power)


def _focused_on(problem: Problem, draws: Point, power: float) -> Problem:
    """`draws` are as many as the pilot's, the best first, with the likelihood to this `power`."""
    term: Any = problem.terms[0]
    path: FastPath = term.path
    seen = path.examples_at(draws)
    points = {name: seen.points[name] for name in term.pilot.points}
    pilot: Pilot = term.pilot._replace(
        points=points, arrivals=seen.arrivals, power=power, has_all_modes=True
    )
    examples = jax.tree.map(
        lambda own, inclined: np.concatenate([own[:: len(own) // EXAMPLES], inclined[::_INCLINED]]),
        seen,
        examples_from(pilot, path.whole),
    )
    served = at_most(path.most_directions, path.whole, examples)
    grid = choose_nodes(served, examples, FIRST_TOLERANCE, path.grid.is_rounded, pilot.slack)
    path = FastPath.of(path.names, path.whole, examples, grid, path.best_fit, path.most_directions)
    coordinates = binary_coordinates(problem.priors, pilot, path.dense, path.binned, True)
    return _with(problem, replace(term, path=path, pilot=pilot), coordinates)


def _with(problem: Problem, term: StrainTerm, coordinates: Any) -> Problem:
    derived: Any = problem.derivations[0]
    derivations = [replace(derived, likelihood=term.path.binned)]
    return replace(problem, terms=[term], derivations=derivations, coordinates=coordinates)
