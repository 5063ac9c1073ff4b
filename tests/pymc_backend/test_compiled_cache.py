"""Compiled models share a disk cache with other processes."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.both_stacks

PRINT_MEANS = """
import sys
import pymc as pm
from ppl_estimation.pymc_backend.model.sampling import ModelSampler

for centre in sys.argv[1:]:
    with pm.Model() as model:
        pm.Normal("x", float(centre), 2)
    run = ModelSampler(model).arrays(draws=500, chains=2, tune=300, seed=1)
    print(run.posterior["x"].mean())
"""


def test_models_compiled_in_separate_processes_keep_their_own_densities(tmp_path):
    def means(*centres):
        printed = subprocess.check_output(
            [sys.executable, "-c", PRINT_MEANS, *map(str, centres)],
            env=os.environ | {"PYTENSOR_FLAGS": f"cxx=,base_compiledir={tmp_path}"},
        )
        return [float(mean) for mean in printed.split()]

    with ThreadPoolExecutor() as pool:
        (first,), (second,) = pool.map(means, [10, 20])
    # About 400 effective draws give each mean a standard error of 0.1.
    assert [first, second] == pytest.approx([10, 20], abs=0.5)
    assert means(10, 20) == [first, second]
