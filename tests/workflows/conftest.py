import json

import pytest

from ppl_estimation.files import to_json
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
