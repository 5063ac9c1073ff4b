"""The hunt for wrong verdicts must score errors rightly, and hold true draws of its own models."""

import numpy as np
import pytest
from scipy import stats

from benchmarks._hunt import KINDS, truth
from benchmarks._hunt.exact import LinearGaussian, from_grid
from benchmarks._hunt.samplers import build
from ppl_estimation.verdict.record import Finding

pytestmark = pytest.mark.pymc

NORMAL = stats.norm.ppf((np.arange(truth.DRAWS) + 0.5) / truth.DRAWS)
KNOWN = truth.summarise({"x": NORMAL})


@pytest.mark.parametrize(
    ("draws", "is_wrong"),
    [
        (NORMAL + 0.15, False),
        (NORMAL + 0.25, True),
        (NORMAL * 1.15, False),
        (NORMAL * 1.25, True),
        (NORMAL[truth.DRAWS * 2 // 100 :], False),
        (NORMAL[truth.DRAWS * 3 // 100 :], True),
        (NORMAL[: truth.DRAWS * 97 // 100], True),
    ],
)
def test_an_agree_is_wrong_past_its_stated_error_or_with_half_a_tail_missing(draws, is_wrong):
    assert truth.is_beyond(list(truth.errors(KNOWN, {"x": draws})), 0.2) == is_wrong


def test_a_stuck_indicator_is_an_error():
    known = truth.summarise({"on": (NORMAL < 1.8).astype(int)})
    assert truth.is_beyond(list(truth.errors(known, {"on": np.ones(4000, int)})), 0.25)


def test_a_stated_size_is_set_against_the_same_scalars_true_error():
    known = truth.summarise({"x": np.column_stack([NORMAL, NORMAL])})
    errors = list(truth.errors(known, {"x": np.column_stack([NORMAL + 1, NORMAL + 0.1])}))
    stated = [Finding(("x[0]",), "centre", 1.1, 0, ""), Finding(("x[1]",), "centre", 0.9, 0, "")]
    assert truth.overstatement(errors, stated) == pytest.approx((0.9, 0.1), abs=1e-3)


def test_the_grid_draws_a_known_law_and_refuses_to_cut_it_off():
    rng, law = np.random.default_rng(0), stats.gamma(2.5)
    (draws,) = from_grid(rng, 20_000, law.logpdf, (0, 60))
    assert stats.kstest(draws, law.cdf).pvalue > 0.001
    with pytest.raises(ValueError, match="cut off"):
        from_grid(rng, 10, law.logpdf, (0, 8))


def test_the_regressions_evidence_is_scipys():
    rng = np.random.default_rng(0)
    design, y, sds = rng.normal(size=(6, 3)), rng.normal(size=6), np.array([[2, 1e-9, 0.5]])
    law = stats.multivariate_normal(cov=(design * sds**2) @ design.T + 0.49 * np.eye(6))
    found = LinearGaussian(design, y, sds, 0.7).log_evidence - 3 * np.log(2 * np.pi)
    assert found == pytest.approx([law.logpdf(y)])


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.is_well_posed])
def test_a_truth_covers_every_variable_and_deterministic_of_its_model(name):
    kind = KINDS[name]
    data = kind.simulate(kind.rng(0, "data"))
    model, drawn = build(kind, data), kind.draw(np.random.default_rng(0), 2, **data)
    assert set(drawn) == {each.name for each in model.free_RVs + model.deterministics}
