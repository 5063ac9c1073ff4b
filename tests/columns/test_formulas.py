"""Powers and splines, against least squares on formulaic's own matrices."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ppl_estimation as pe
from ppl_estimation.conjugate.storage import dumps

_rng = np.random.default_rng(0)
TABLE = pd.DataFrame(_rng.uniform(1, 3, (80, 3)), columns=["x", "z", "y"]).assign(g=["a", "b"] * 40)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + x**2",
        "y ~ x^2",
        "y ~ (x)**2",
        "y ~ z + log(x) ** 3",
        "y ~ z * x**2",
        "y ~ (x + 1)**2",
        "y ~ (x - z)^2",
        "y ~ (x:z)**2",
        "y ~ x*x",
        "y ~ x + x:x",
        "y**2 ~ x",
        "y ~ x**0.5",
        "y ~ x**-1",
        "y ~ x**z",
        "y ~ I(x^2)",
    ],
)
def test_a_power_that_would_vanish_is_refused(fit, formula):
    with pytest.raises(pe.InputError, match=r"I\(.+\*\*\d\)"):
        fit(TABLE, formula=formula)


@pytest.mark.parametrize(
    "terms",
    [
        "(x + z)**2",
        "(x + z + g)^2",
        "x + I(x**2)",
        "cr(x, df=4)",
        "cr(x, df=4) - 1",
        "cs(x, df=4) + cc(z, df=3)",
        "cr(x, df=4) + cr(z, df=3) - 1",
        "g * cr(x, df=3)",
        "0 + g + cr(x, df=3)",
        "bs(x, df=5, include_intercept=True)",
    ],
)
def test_a_saved_formula_spans_what_formulaic_does(fit, tmp_path, terms):
    design = formulaic.model_matrix(terms, TABLE).to_numpy(float)
    coef, _, rank, _ = np.linalg.lstsq(design, TABLE.y, rcond=1e-10)
    (tmp_path / "fit.json").write_text(dumps(fit(TABLE, formula=f"y ~ {terms}").saved))
    saved = pe.load(tmp_path / "fit.json")
    assert saved.dim == rank
    assert_allclose(saved.predictive(TABLE[:5]).mean(), (design @ coef)[:5])


def test_a_fit_that_was_saved_with_a_vanished_square_still_predicts(fit, tmp_path):
    line = fit(TABLE, formula="y ~ x").saved
    document = json.loads(dumps(line))
    document["design"]["formula"] = "y ~ x + x**2"
    del document["checksum"], document["reading"]
    (tmp_path / "fit.json").write_text(json.dumps(document))
    found = pe.load(tmp_path / "fit.json").predictive(TABLE)
    assert_allclose(found.mean(), line.predictive(TABLE).mean())
