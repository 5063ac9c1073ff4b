"""The rows in the ``draws.nc`` of ``estimate``, against SciPy's densities."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppl_estimation.criticism import arviz_groups
from ppl_estimation.workflows.estimate import run
from ppl_estimation.workflows.estimate.priors import PriorChoice

pytestmark = pytest.mark.both_stacks

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.multivariate_normal([1, 2], [[4, 3], [3, 9]], 30), columns=["a", "b"])
ROWS = ROWS.assign(n=RNG.poisson(3, 30), kind=RNG.choice(["u", "v", "w"], 30), side=["r", "l"] * 15)
ROW = ROWS.iloc[7]


def log_of(law, value):
    return law.logpdf(value) if hasattr(law, "logpdf") else law.logpmf(value)


@pytest.fixture
def drawn(exact_draws):
    """Return the tree that would be saved."""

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
    chain = {key: values.values[1] for key, values in posterior.items()}
    laws = [density(SimpleNamespace(**{k: v[at] for k, v in chain.items()})) for at in range(300)]
    assert tree["log_likelihood"][name].values[1, 5, 7] == pytest.approx(log_of(laws[5], value))

    # A copy from its own draw's law has that law's mean, and its entropy as the mean surprise.
    copies = tree["posterior_predictive"][name].values[1, :, 7]
    gaps = [
        (
            np.sum(copy - (law.mean if name == "rows" else law.mean())),
            log_of(law, copy) + law.entropy(),
        )
        for law, copy in zip(laws, copies, strict=False)
    ]
    assert (abs(np.mean(gaps, axis=0)) < 4.5 * stats.sem(gaps)).all()


def test_past_the_limit_the_file_says_why_they_are_missing(drawn, monkeypatch):
    monkeypatch.setattr(arviz_groups, "MOST_VALUES", 4000 * 30 - 1)
    tree = drawn(columns=["a"])
    assert "log_likelihood" not in tree
    assert "4,000 draws of 30 observed values" in tree.attrs["left_out"]
