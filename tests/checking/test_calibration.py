import itertools
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal, stats

import ppl_estimation as pe
from ppl_estimation import progress
from ppl_estimation.checking.calibration.experiments import as_experiment
from tests.numpy_model import NumpyModel

calibrate = partial(pe.calibrate, seed=0, progress=False)
NORMAL = pe.NormalMean(mean=1, sd=2, noise_sd=3)
SCALE = np.array([[4.0, 3.0], [3.0, 9.0]])
DESIGN = np.column_stack([np.ones(8), np.arange(8)])
FAMILIES = [
    (NORMAL, None),
    (pe.MvNormalMean([1, 2], SCALE / 4, SCALE[::-1, ::-1]), 3),
    (pe.NormalInverseGamma(1, 2, 3, 4), 5),
    (pe.NormalInverseWishart([1, 2], 2, 4.5, SCALE), 5),
    (pe.ConjugateRegression([1, 2], SCALE, 3, 4), DESIGN),
    (pe.DirichletCategorical([1, 2, 3], list("abc")), None),
    (pe.GammaPoisson(3, 1), None),
]


def exact_sampler(prior, use=lambda data: data):
    def sampler(data, seed):
        posterior = prior if use is None else prior.update(use(data))
        return {name: draws[None] for name, draws in posterior.sample(200, seed).items()}

    return sampler


@pytest.mark.parametrize(("prior", "rows"), FAMILIES, ids=lambda each: type(each).__name__)
def test_exact_draws_pass_and_draws_that_ignore_the_data_fail(prior, rows):
    assert calibrate(prior, rows=rows, sampler=exact_sampler(prior), replicates=150)
    verdict = calibrate(prior, rows=rows, sampler=exact_sampler(prior, None), replicates=100)
    assert verdict.cause == "draws"
    assert {finding.variables for finding in verdict.findings} == {("log-likelihood",)}


@pytest.mark.parametrize(("prior", "rows"), FAMILIES, ids=lambda each: type(each).__name__)
def test_a_familys_log_likelihood_obeys_bayes_rule(prior, rows):
    experiment = as_experiment(prior, rows)
    _, data = experiment.simulator(np.random.SeedSequence(0))()
    values = prior.sample(5, seed=1)
    log_ratio = prior.update(data).log_density(values) - prior.log_density(values)
    assert np.ptp(experiment.log_likelihood(values, data) - log_ratio) < 1e-8


def test_counting_the_data_twice_is_found_as_too_narrow():
    verdict = calibrate(NORMAL, sampler=exact_sampler(NORMAL, lambda x: [*x, *x]), replicates=200)
    spread = next(each for each in verdict.findings if each.variables == ("mu",))
    assert (spread.aspect, spread.size) == ("spread", pytest.approx(-0.3, abs=0.1))


def test_slow_but_right_chains_are_thinned_and_pass():
    def sampler(x, seed):
        noise, rho = np.random.default_rng(seed).normal(size=(2, 1500)), 0.97
        chains = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[:, 500:]
        posterior = NORMAL.update(x)
        return {"mu": posterior.mean + posterior.sd * chains}

    verdict = calibrate(NORMAL, sampler=sampler, replicates=300)
    assert verdict
    assert 15 < verdict.diagnostics["median_draws_kept"] < 45  # 2,000 × 0.03 / 1.97 = 30


def test_failed_replicates_are_counted_and_shown():
    def sampler(x, seed):
        if x[0] > 4:
            raise FloatingPointError("overflow")
        return {"mu": np.full((1, 9), np.nan)} if x[0] < -4 else exact_sampler(NORMAL)(x, seed)

    verdict = calibrate(NORMAL, sampler=sampler, replicates=100)
    assert verdict.status == "inconclusive"
    assert sorted(verdict.failures) == np.flatnonzero(np.isnan(verdict.ranks["mu"])).tolist()
    assert "FloatingPointError: overflow" in str(verdict)
    assert any("NaN" in reason for reason in verdict.failures.values())


def interrupted_after(count):
    calls = itertools.count()

    def sampler(x, seed):
        if next(calls) == count:
            raise KeyboardInterrupt
        return exact_sampler(NORMAL)(x, seed)

    return sampler


@pytest.mark.parametrize(("count", "status"), [(7, "inconclusive"), (63, "agree")])
def test_at_ctrl_c_the_replicates_that_are_done_are_judged(count, status):
    stopped = calibrate(NORMAL, sampler=interrupted_after(count))
    short = calibrate(NORMAL, sampler=exact_sampler(NORMAL), replicates=count)
    assert (stopped.status, stopped.summary) == (status, short.summary)
    np.testing.assert_array_equal(stopped.ranks["mu"], short.ranks["mu"])
    assert f"interrupted after {count} of 500" in str(stopped)
    assert "interrupted" not in str(short)


def test_ctrl_c_is_raised_if_there_is_nothing_to_judge():
    with pytest.raises(KeyboardInterrupt):
        calibrate(NORMAL, sampler=interrupted_after(0))


def test_the_time_left_does_not_count_the_cost_of_starting(monkeypatch, capsys):
    costs, clock = iter([100, 40, 40, 40]), [0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: sum(clock)))

    def sampler(x, seed):
        clock.append(next(costs))
        return exact_sampler(NORMAL)(x, seed)

    calibrate(NORMAL, sampler=sampler, replicates=4, progress=True)
    assert capsys.readouterr().err.splitlines() == [
        "Calibrating: 0/4 replicates",
        "Calibrating: 1/4 replicates",
        "Calibrating: 2/4 replicates, about 80 s left",
        "Calibrating: 3/4 replicates, about 40 s left",
        "Calibrating: 4/4 replicates",
    ]


@pytest.mark.parametrize(("rows_used", "status"), [(4, "agree"), (0, "disagree"), (2, "disagree")])
def test_a_sampler_of_a_model_must_use_all_the_data(rows_used, status):
    def sampler(data, seed):
        counts = data["y"][:rows_used]
        rng = np.random.default_rng(seed)
        return {"rate": rng.gamma(3 + counts.sum(), 1 / (1 + len(counts)), (1, 200))}

    model = NumpyModel({"rate": stats.gamma(3)}, lambda rate: stats.poisson(rate), np.zeros(4))
    assert calibrate(model, sampler=sampler, replicates=200).status == status


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (pe.NormalMean.noninformative(1), {}, "must be proper"),
        (pe.ConjugateRegression([1, 2], SCALE, 3, 4), {}, "matrix X"),
        (NORMAL, {"rows": 0}, "rows"),
        (NORMAL, {"replicates": 0}, "replicates"),
        (NORMAL, {"alpha": 1}, "alpha"),
        (NORMAL, {"sampler": "nuts"}, "sampler"),
        (NORMAL, {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments(model, options, message):
    with pytest.raises(pe.InputError, match=message):
        calibrate(model, **options)
