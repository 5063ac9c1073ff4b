"""The rows in the ``draws.nc`` of ``estimate``, against SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppl_estimation.criticism import arviz_groups
from ppl_estimation.workflows.estimate import draws as draws_module
from ppl_estimation.workflows.estimate import run
from ppl_estimation.workflows.estimate.priors import PriorChoice

pytestmark = pytest.mark.both_stacks

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.multivariate_normal([1, 2], [[4, 3], [3, 9]], 30), columns=["a", "b"])
ROWS = ROWS.assign(n=RNG.poisson(3, 30), kind=RNG.choice(["u", "v", "w"], 30), side=["r", "l"] * 15)
ROW = ROWS.iloc[7]


@pytest.fixture
def drawn(monkeypatch):
    """Return the tree that would be saved, with exact draws in place of a sampler's."""
    monkeypatch.setattr(
        draws_module,
        "_sample",
        lambda problem, _, data, draws, seed: problem.prior.update(data).to_datatree(draws, 4, 0),
    )

    def draw(family=None, **options):
        prior = PriorChoice(family=family)
        return run.estimate(ROWS, prior=prior, sampling=run.Sampling(), seed=0, **options).draws

    return draw


@pytest.mark.parametrize(
    ("options", "name", "density"),
    [
        ({"columns": ["a"], "by": "side"}, "a", lambda d: stats.norm(d.mu, d.sigma2**0.5)),
        ({"columns": ["a", "b"]}, "rows", lambda d: stats.multivariate_normal(d.mu, d.cov)),
        ({"formula": "b ~ a"}, "b", lambda d: stats.norm(d.coef @ [1, ROW.a], d.sigma2**0.5)),
        ({"columns": ["n"], "family": "poisson"}, "n", lambda d: stats.poisson(d.rate)),
        (
            {"columns": ["kind"], "family": "categorical"},
            "kind",
            lambda d: stats.rv_discrete(values=(range(3), d.p)),
        ),
    ],
    ids=["groups", "two columns", "regression", "counts", "labels"],
)
def test_each_row_has_its_log_likelihood_and_copies(drawn, options, name, density):
    tree = drawn(**options)
    posterior = tree["posterior"].to_dataset()
    posterior = posterior.sel(group=ROW.side) if "by" in options else posterior
    value = {"rows": [ROW.a, ROW.b], "kind": "uvw".index(ROW.kind)}.get(name, ROW.get(name))
    np.testing.assert_allclose(tree["observed_data"][name].sel(row=7), value)
    draws = [posterior.isel(chain=1, draw=at) for at in range(300)]
    laws = [density(type("Draw", (), {k: v.values for k, v in d.items()})) for d in draws]
    log_density = getattr(laws[5], "logpdf" if name in ("a", "b", "rows") else "logpmf")(value)
    assert tree["log_likelihood"][name].values[1, 5, 7] == pytest.approx(log_density)

    rng = np.random.default_rng(1)
    theirs = np.array([each.rvs(random_state=rng) for each in laws]).reshape(300, -1)
    ours = tree["posterior_predictive"][name].values[:, :, 7].reshape(4000, -1)
    assert stats.ks_2samp(ours.sum(axis=1), theirs.sum(axis=1)).pvalue > 0.001


def test_past_the_limit_the_file_says_why_they_are_missing(drawn, monkeypatch):
    monkeypatch.setattr(arviz_groups, "MOST_VALUES", 4000 * 30 - 1)
    tree = drawn(columns=["a"])
    assert "log_likelihood" not in tree
    assert "4,000 draws of 30 observed values" in tree.attrs["left_out"]
