import json

import pytest

from ppl_estimation.files import to_json
from ppl_estimation.workflows.estimate import draws
from ppl_estimation.workflows.estimate.priors import PriorChoice
from ppl_estimation.workflows.estimate.run import estimate


@pytest.fixture
def exact():
    """Run ``estimate`` with no sampler and no report. ``.json`` is what result.json would hold."""

    def run(data, prior=None, family=None, **options):
        choice = prior if isinstance(prior, PriorChoice) else PriorChoice(prior, family=family)
        result = estimate(data, prior=choice, sampling=None, seed=0, **options)
        vars(result)["json"] = json.loads(to_json(result.to_dict()))
        return result

    return run


@pytest.fixture
def exact_draws(monkeypatch):
    """Put exact draws in place of PyMC's. Calling this with a function damages each variable."""

    def install(damage=lambda values: values):
        def sample(problem, sampler, data, size, seed):
            tree = problem.prior.update(data).to_datatree(size, seed=seed)
            tree["posterior"] = tree["posterior"].to_dataset().map(damage)
            return tree

        monkeypatch.setattr(draws, "_sample", sample)

    install()
    return install
