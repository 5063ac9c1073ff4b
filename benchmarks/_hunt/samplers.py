"""Real samplers at default and at long settings, and right draws.

nutpie runs four chains. PyMC's samplers, whose steps are in Python, run the two that they take by
default on two cores, which also gives R-hat less chance to warn.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import nutpie
import pymc as pm
import xarray as xr
from arviz_base import dict_to_dataset

QUIET = {"cores": 1, "progressbar": False, "compute_convergence_checks": False}
# The chance that a right chain stays put. With these, 4,000 draws are worth 4,000, 1,333 and 571.
HOLDS = (0, 0, 0.5, 0.75)


def build(kind, data):
    with pm.Model() as model:
        kind.define(**data)
    return model


class Sampling:
    """One kind's model with its data in ``pm.Data``, so that it is compiled once for all seeds."""

    def __init__(self, kind):
        self.kind = kind

    def data(self, seed):
        return self.kind.simulate(self.kind.rng(seed, "data"))

    @cached_property
    def model(self):
        with pm.Model() as model:
            data = self.data(0).items()
            self.kind.define(**{k: pm.Data(f"{k}_data", v, shape=v.shape) for k, v in data})
        return model

    @cached_property
    def compiled(self):
        return nutpie.compile_pymc_model(self.model, freeze_model=False)

    def run(self, sampler, seed):
        """Give the groups ``posterior`` and ``sample_stats`` of one run."""
        rng = self.kind.rng(seed, sampler)
        if sampler == "right":
            return self._right(rng, seed)
        named = {f"{name}_data": value for name, value in self.data(seed).items()}
        pm.set_data(named, model=self.model)
        tree = SAMPLERS[sampler](self, named, seed, int(rng.integers(2**31)))
        names = [each.name for each in self.model.free_RVs + self.model.deterministics]
        groups = {"posterior": tree["posterior"].to_dataset()[names]}
        if "sample_stats" in tree:
            groups["sample_stats"] = tree["sample_stats"].to_dataset()
        return xr.DataTree.from_dict(groups)

    def _right(self, rng, seed):
        """Run an independence sampler that proposes from the posterior, and may stay put."""
        drawn = self.kind.draw(rng, 4000, **self.data(seed))
        moves = rng.random((4, 1000)) >= rng.choice(HOLDS)
        moves[:, 0] = True
        at = np.maximum.accumulate(moves * np.arange(4000).reshape(4, 1000), axis=1)
        posterior = dict_to_dataset({name: values[at] for name, values in drawn.items()})
        return xr.DataTree.from_dict({"posterior": posterior})

    def nutpie(self, data, seed, random_seed, is_started=False, **settings):
        compiled = self.compiled.with_data(**data)
        if is_started:
            point = self.model.initial_point() | self.kind.start(seed)
            flat = np.concatenate([np.ravel(point[each.name]) for each in self.model.value_vars])
            compiled = replace(compiled, initial_point_func=partial(_jittered, flat))
        quiet = {"cores": 1, "progress_bar": False, "save_warmup": False}
        return nutpie.sample(compiled, chains=4, seed=random_seed, **quiet, **settings)

    def steps(self, data, seed, random_seed, draws=1000, step=None):
        with self.model:
            chosen = {"step": step()} if step else {"nuts_sampler": "pymc"}
            return pm.sample(draws, chains=2, random_seed=random_seed, **chosen, **QUIET)

    def smc(self, data, seed, random_seed):
        return pm.sample_smc(chains=2, model=self.model, random_seed=random_seed, **QUIET)

    def fit(self, data, seed, random_seed, method="advi", n=10_000):
        fitted = pm.fit(n, method, model=self.model, random_seed=random_seed, progressbar=False)
        return fitted.sample(4000, random_seed=random_seed)


def _jittered(point, seed):
    return point + np.random.default_rng(seed).normal(0, 0.02, point.size)


SAMPLERS = {
    "nutpie": Sampling.nutpie,
    "nutpie-long": partial(Sampling.nutpie, draws=5000, tune=1000),
    "nutpie-careful": partial(Sampling.nutpie, draws=3000, tune=1000, target_accept=0.95),
    "nutpie-low-rank": partial(Sampling.nutpie, draws=2000, adaptation="low_rank"),
    "nutpie-started": partial(Sampling.nutpie, is_started=True),
    "nuts": Sampling.steps,
    "nuts-long": partial(Sampling.steps, draws=3000),
    "metropolis": partial(Sampling.steps, step=pm.Metropolis),
    "metropolis-long": partial(Sampling.steps, step=pm.Metropolis, draws=10_000),
    "smc": Sampling.smc,
    "advi": Sampling.fit,
    "advi-long": partial(Sampling.fit, n=40_000),
    "fullrank-advi": partial(Sampling.fit, method="fullrank_advi", n=20_000),
}
