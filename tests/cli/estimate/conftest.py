import json

import numpy as np
import pandas as pd
import pytest

from tests.workflows.conftest import exact_draws  # noqa: F401


@pytest.fixture
def estimate(cli):
    """Run ``estimate``, which must succeed, and return its JSON."""

    def run(*args):
        result = cli("estimate", *args, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture
def frame(tmp_path):
    """Forty rows of two columns in two groups, also saved as ``data.csv``."""
    rows = np.random.default_rng(5).multivariate_normal([10, -3], [[4, 3], [3, 9]], size=40)
    frame = pd.DataFrame(rows, columns=["a", "b"]).assign(kind=["u", "v"] * 20)
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame
