"""The default sampler beside others, on one likelihood, with compilation counted.

    python benchmarks/samplers.py PROBLEM SAMPLER [SEEDS]

PROBLEM is a run file, or one of analytic.py as in three_modes:8. SAMPLER is askance, nested
(blackjax's nested slice sampler), walk (its tempered SMC with a random walk) or nautilus.
"""

import sys
import time

import analytic
import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.ns.utils import finalise, log_weights
from scipy.special import logsumexp, ndtri

import askance
from askance.inference.smc import weigh


def log_prior(position):
    return -0.5 * jnp.sum(position**2)


def weighted(log_weights):
    return np.exp(2 * logsumexp(log_weights) - logsumexp(2 * log_weights))


def default(problem):
    def run(seed):
        result = askance.fit(problem, seed, progress=False, budget=False)
        return result.log_evidence, min(result.ess.values())

    return run


def nested(problem):
    target = problem.target
    sampler = blackjax.nss(
        logprior_fn=log_prior,
        loglikelihood_fn=lambda x: target(x)[0],
        num_inner_steps=2 * target.dimension,
        num_delete=256,
    )
    start, step = jax.jit(sampler.init), jax.jit(sampler.step)

    def run(seed):
        key, dead = jax.random.key(seed), []
        state = start(jax.random.normal(key, (1024, target.dimension)))
        while state.integrator.logZ_live - state.integrator.logZ > -3:
            state, info = step(jax.random.fold_in(key, len(dead)), state)
            dead.append(info)
        weights = np.asarray(log_weights(key, finalise(state, dead, update_info=False))).mean(
            axis=1
        )
        return logsumexp(weights), weighted(weights)

    return run


def walk(problem):
    """A fixed 5 steps for each parameter, scaled to the particles' covariance."""
    target, count = problem.target, 2048
    kernel = blackjax.additive_step_random_walk.build_kernel()

    @jax.jit
    def step(key, state):
        root = jnp.linalg.cholesky(jnp.cov(state.particles.T, aweights=state.weights))
        move = blackjax.mcmc.random_walk.normal(root * 2.38 / np.sqrt(target.dimension))
        return blackjax.adaptive_tempered_smc(
            log_prior,
            lambda x: target(x)[0],
            lambda key, state, density: kernel(key, state, density, move),
            blackjax.additive_step_random_walk.init,
            {},
            blackjax.smc.resampling.systematic,
            0.5,
            num_mcmc_steps=5 * target.dimension,
        ).step(key, state)

    def run(seed):
        key, evidence = jax.random.key(seed), 0.0
        state = blackjax.adaptive_tempered_smc.init(
            jax.random.normal(key, (count, target.dimension))
        )
        while state.tempering_param < 1:
            key, next_key = jax.random.split(key)
            state, info = step(next_key, state)
            evidence += float(info.log_likelihood_increment)
        return evidence, weighted(np.log(state.weights))

    return run


def nautilus(problem):
    from nautilus import Sampler

    def run(seed):
        sampler = Sampler(
            ndtri,
            lambda x: weigh(problem.target, x)[0],
            n_dim=problem.target.dimension,
            vectorized=True,
            n_batch=128,
            seed=seed,
        )
        sampler.run(discard_exploration=True)
        return sampler.log_z, sampler.n_eff

    return run


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    name, _, dimension = sys.argv[1].rpartition(":")
    problem, truth = (
        getattr(analytic, name)(int(dimension)) if name else (askance.load_run(sys.argv[1]), 0)
    )
    run = {"askance": default, "nested": nested, "walk": walk, "nautilus": nautilus}[sys.argv[2]](
        problem
    )
    for seed in range(int(sys.argv[3]) if sys.argv[3:] else 3):
        start = time.process_time()
        log_evidence, ess = run(seed)
        cost = time.process_time() - start
        label = "ln Z less the truth" if name else "ln Z"
        print(
            *sys.argv[1:3],
            f"{label} {log_evidence - truth:.2f}, ESS {ess:.0f}, {cost:.1f} CPU s",
            flush=True,
        )
