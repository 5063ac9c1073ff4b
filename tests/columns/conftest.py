import pandas as pd
import pytest

from ppl_estimation.io.tables.options import ReadOptions
from ppl_estimation.workflows.estimate.priors import PriorChoice
from ppl_estimation.workflows.estimate.run import estimate

_ESTIMATE = ("columns", "by", "target", "formula", "predict")


@pytest.fixture
def as_csv(tmp_path):
    """Write a data frame, or columns by name, to a CSV file of its own."""

    def write(table, **options):
        path = tmp_path / f"table{len(list(tmp_path.iterdir()))}.csv"
        pd.DataFrame(table).to_csv(path, index=False, **options)
        return path

    return write


@pytest.fixture
def fit():
    """Run ``estimate`` with no sampler and no report, on the options of ``pe.report``."""

    def run(data, prior=None, family=None, **options):
        own = {name: options.pop(name) for name in _ESTIMATE if name in options}
        choice, reading = PriorChoice(prior, family=family), ReadOptions.of(**options)
        return estimate(data, prior=choice, sampling=None, seed=0, reading=reading, **own)

    return run
