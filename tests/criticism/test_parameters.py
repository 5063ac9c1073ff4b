"""One row and one table for a parameter, whatever stands for its posterior."""

import numpy as np
import pytest

import ppl_estimation as pe
from ppl_estimation.criticism.parameters import exact_parameters, sampled_parameters
from ppl_estimation.reporting.parameters import density_figure, parameter_table
from ppl_estimation.verdict.draws import as_draws
from ppl_estimation.verdict.exact.basis import exact_reference
from ppl_estimation.verdict.run import Run

pytestmark = pytest.mark.both_stacks

POSTERIOR = pe.MvNormalMean([0, 10, 20], np.diag([1.0, 4, 9]), np.eye(3))
RIGHT = POSTERIOR.sample(4000, seed=0)["mu"].reshape(4, 1000, 3)
# The last scalar is one sd too high, and half as wide as it should be.
WRONG = np.concatenate([RIGHT[..., :2], 23 + (RIGHT[..., 2:] - 20) / 2], axis=-1)


def draws_of(values):
    return as_draws({"mu": values}, POSTERIOR.variables)


def measured(values, reference=None, blamed=()):
    return sampled_parameters(Run.of(draws_of(values), POSTERIOR.variables), reference, [*blamed])


def test_errors_against_a_reference_have_their_size_and_the_blamed_row_is_never_cut():
    parameters = measured(WRONG, exact_reference(POSTERIOR), blamed=["mu[2]"])
    entry = parameters[2].to_dict()
    assert entry["exact"] is None
    assert entry["reference"]["mean"] == pytest.approx(20, abs=4.5 * 3 / 4000**0.5)
    for key, size in (("centre_error", 1), ("spread_error", -0.5)):
        assert abs(entry[key]["size"] - size) < 4.5 * entry[key]["se"]
    table = parameter_table(parameters, most=1)
    row = dict(zip(table.header, *table.rows, strict=True))
    assert (row["Parameter"], row["mean"], row["Reference mean"]) == ("mu[2]", "23.0", "20.0")
    assert table.caption.endswith("(1 of 3 parameters)")


def test_draws_alone_claim_no_posterior(undrawn):
    parameters = measured(RIGHT.round())
    assert {each.to_dict()[key] for each in parameters for key in ("exact", "reference")} == {None}
    values, shares = parameters[0].sampled_density
    assert shares[values == 0] == pytest.approx(np.mean(abs(RIGHT[..., 0]) < 0.5))
    assert parameter_table(parameters).header == ["Parameter", "mean", "sd", "2.5%", "97.5%"]
    assert density_figure(parameters).caption == "The draws' densities."


def test_an_exact_table_gives_each_sampled_figure_with_its_error():
    table = parameter_table(exact_parameters(POSTERIOR, draws_of(WRONG)))
    row = dict(zip(table.header, table.rows[2], strict=True))
    assert (row["Exact mean"], row["Exact sd"], row["Exact 97.5%"]) == ("20.00", "3.00", "25.88")
    mean, error = map(float, row["Sampled mean"].split("±"))
    assert error == pytest.approx(1.5 / 4000**0.5, abs=0.01)
    assert abs(mean - 23) < 4.5 * error
