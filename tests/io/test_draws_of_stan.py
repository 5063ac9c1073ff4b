"""Stan's methods and interfaces, weights, and what the readers say that they did."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ppl_estimation as pe

THETA, LOG_P, LOG_Q = np.random.default_rng(0).normal([[0], [-7], [-1]], size=(3, 30))
pytestmark = pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning")


def stan(settings, columns, first=(), separator=" = "):
    comments = [f"# {pair.replace('=', separator)}" for pair in settings.split()]
    rows = pd.DataFrame(columns).to_csv(index=False, header=False).splitlines()
    lines = [f"# stan_version_major{separator}2", *comments, ",".join(columns), *first, *rows]
    return "\n".join(lines) + "\n"


def tidy(**columns):
    runs = {"chain": np.repeat([1, 2], 15), "draw": np.tile(np.arange(15), 2)}
    return pd.DataFrame({**runs, "theta": THETA, **columns}).to_csv(index=False)


ADVI = {"lp__": 0, "log_p__": LOG_P, "log_g__": LOG_Q, "theta": THETA}
LAPLACE = {"log_p__": LOG_P, "log_q__": LOG_Q, "theta": THETA}
PATHS = {"lp_approx__": LOG_Q, "lp__": LOG_P, "path__": 1, "theta": THETA}
MEANS = ["# Stepsize adaptation complete.", "# eta = 1", "0,0,0,0.25"]
APPROXIMATIONS = {
    "variational": stan("method=variational iter=10000 output_samples=30", ADVI, MEANS),
    "RStan's vb": stan("iter=10000 output_samples=30 algorithm=meanfield", ADVI, MEANS, "="),
    "laplace": stan("method=laplace jacobian=true draws=30", LAPLACE),
    "one path": stan("method=pathfinder num_psis_draws=1000 num_paths=1 num_draws=30", PATHS),
    "paths": stan("method=pathfinder num_paths=3 psis_resample=false num_draws=10", PATHS),
}


def read(path, **options):
    """Return the draws and their notes, which must be just what the caller was warned of."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        draws = pe.read_draws(path, **options)
    said = [str(each.message) for each in caught if each.category is pe.EstimationWarning]
    assert draws.attrs.get("notes", "").splitlines() == said
    return draws, "\n".join(said)


@pytest.mark.parametrize("method", APPROXIMATIONS)
def test_approximations_give_their_draws_and_both_densities(save, method):
    draws, notes = read(save(APPROXIMATIONS[method]))
    np.testing.assert_array_equal(draws.posterior["theta"], [THETA])
    np.testing.assert_array_equal(draws.sample_stats["log_p"], [LOG_P])
    np.testing.assert_array_equal(draws.sample_stats["log_q"], [LOG_Q])
    assert ("first row" in notes) == (method in ("variational", "RStan's vb"))


@pytest.mark.parametrize("method", ["variational", "laplace", "one path"])
@pytest.mark.parametrize("lost", [1, 5, 200])
def test_approximations_that_are_cut_short_are_refused(save, method, lost):
    with pytest.raises(pe.InputError, match="cut short"):
        read(save(APPROXIMATIONS[method][:-lost]))


@pytest.mark.parametrize(
    "text",
    [
        stan("method=pathfinder num_psis_draws=30 num_paths=4 num_draws=1000", PATHS),
        stan("method=laplace jacobian=false draws=30", LAPLACE),
        stan("method=laplace draws=30", LAPLACE | {"log_p__": "nan"}),
    ],
    ids=["resampled", "no Jacobian", "not computed"],
)
def test_densities_that_give_no_importance_ratios_are_not_offered_as_such(save, text):
    draws, _ = read(save(text))
    np.testing.assert_array_equal(draws.posterior["theta"], [THETA])
    assert "log_q" not in draws.sample_stats


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ("iter=34 warmup=4 save_warmup=1 thin=1", 4),
        ("iter=66 warmup=7 save_warmup=1 thin=2", 4),
        ("iter=34 warmup=4 save_warmup=0 thin=1", 0),
        ("method=sample num_samples=30 num_warmup=4 save_warmup=true thin=1", 4),
    ],
)
def test_saved_warm_up_is_counted_for_rstan_and_cmdstan(save, settings, rows):
    first = ["-9.5,99.5"] * rows + ["# Adaptation terminated"]
    draws, notes = read(save(stan(settings, {"lp__": LOG_P, "theta": THETA}, first, "=")))
    np.testing.assert_array_equal(draws.posterior["theta"], [THETA])
    assert notes == "Left out 4 rows of saved warm-up from each chain." * bool(rows)


def test_a_diagnostic_file_is_refused_by_name(save):
    columns = {"lp__": LOG_P} | {f"{p}{x}": THETA for p in ("", "p_", "g_") for x in ("a", "b.1")}
    text = stan("method=sample num_samples=30 num_warmup=0 save_warmup=0 thin=1", columns)
    with pytest.raises(pe.InputError, match=r"diagnostic file.*unconstrained"):
        read(save(text))


@pytest.mark.parametrize(
    ("step_sizes", "warm_up"),
    [([0.9] * 15, 0), ([1, 4.5, 0.7, *[0.9] * 12], 3), (np.linspace(0.8, 1, 15), 0)],
    ids=["without warm-up", "with warm-up", "jittered"],
)
def test_cmdstanpys_table(save, step_sizes, warm_up):
    chain, iteration = np.indices((2, 15)).reshape(2, -1) + 1.0
    columns = {"chain__": chain, "iter__": iteration, "draw__": np.arange(1.0, 31), "lp__": LOG_P}
    table = pd.DataFrame(columns | {"stepsize__": np.tile(step_sizes, 2), "theta": THETA})
    draws, notes = read(save(table.to_csv()))
    np.testing.assert_array_equal(draws.posterior["theta"], THETA.reshape(2, 15)[:, warm_up:])
    assert set(draws.sample_stats) == {"lp", "step_size"}
    assert ("3 rows of saved warm-up" in notes) == bool(warm_up)


def test_warm_up_that_a_column_marks(save):
    draws, notes = read(save(tidy(warmup=np.tile(np.arange(15) < 4, 2))))
    np.testing.assert_array_equal(draws.posterior["theta"], THETA.reshape(2, 15)[:, 4:])
    assert "4 rows of saved warm-up" in notes
    with pytest.raises(pe.InputError, match="same first rows"):
        read(save(tidy(tune=np.arange(30) < 4)))


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_is_found_by_its_contents(tmp_path, version):
    posterior = xr.Dataset({"theta": (("chain", "draw"), THETA.reshape(2, 15))})
    groups = {"posterior": posterior, "warmup_posterior": posterior.isel(draw=slice(7))}
    xr.DataTree.from_dict(groups).to_zarr(tmp_path / "fit", zarr_format=version, consolidated=False)
    for path in (tmp_path / "fit", tmp_path):
        draws, notes = read(path)
        np.testing.assert_array_equal(draws.posterior["theta"], THETA.reshape(2, 15))
        assert "7 rows of saved warm-up" in notes


@pytest.mark.parametrize(
    ("name", "values"),
    [(name, LOG_Q) for name in (".log_weight", "log_weight", "log_weights", "logwt", "log_w__")]
    + [(name, np.exp(LOG_Q)) for name in (".weight", "weight", "Weights", "importance_weight")],
)
def test_weights_of_any_spelling_become_log_weights(save, name, values):
    draws, notes = read(save(tidy(**{name: values})))
    np.testing.assert_allclose(draws.sample_stats["log_weight"], LOG_Q.reshape(2, 15))
    assert name.strip("_") in notes


def test_renaming_makes_and_unmakes_weights(save):
    draws, _ = read(save(tidy(lw=LOG_Q)), rename={"lw": ".log_weight"})
    np.testing.assert_array_equal(draws.sample_stats["log_weight"], LOG_Q.reshape(2, 15))
    assert list(draws.posterior) == ["theta"]
    draws, _ = read(save(tidy(weight=np.exp(LOG_Q))), rename={"weight": "mass"})
    assert list(draws.children) == ["posterior"]


def test_a_models_own_variable_named_weight_gives_no_weights(save):
    weight = stats.expon().rvs(4000, random_state=0)
    chain, draw = np.divmod(np.arange(4000), 1000)
    path = save(pd.DataFrame({"chain": chain, "draw": draw, "weight": weight}).to_csv())
    assert pe.validate(read(path)[0], {"weight": stats.expon()}).status == "agree"
    assert "sample_stats" not in read(save(tidy(weight=THETA)))[0].children
    text = stan("iter=30 warmup=0 save_warmup=0 thin=1", {"weight": np.exp(LOG_Q)})
    assert "sample_stats" not in read(save(text))[0].children


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({".weight": [1.5] * 29 + [-1]}, "-1.0 in chain 1, draw 14"),
        ({"log_weight": [np.nan] + [0.5] * 29}, "nan in chain 0, draw 0"),
        ({".log_weight": np.inf}, "gives no weight"),
        ({".weight": 0}, "weight of zero"),
    ],
)
def test_bad_weights_are_refused(save, columns, message):
    with pytest.raises(pe.InputError, match=message):
        read(save(tidy(**columns)))


def test_what_only_some_files_have_is_not_lost_in_silence(save):
    plain = save(tidy(theta=LOG_P), "plain.csv")
    assert "plain.csv has no sampler statistics" in read([save(tidy(lp__=LOG_P)), plain])[1]
    with pytest.raises(pe.InputError, match=r"plain\.csv has no weights"):
        read([save(tidy(log_weight__=LOG_Q)), plain])


def test_assumptions_are_stated(save):
    text = tidy(**{"s[b]": LOG_P, "s[a]": LOG_Q})
    assert "'v' has no labels" in read(save(text), derive={"v": "s**2"})[1]
    assert read(save(text), derive={"v": "s.sum()"})[1] == ""
    assert "one chain" in read(save("draw,x\n1,0.5125\n2,3.125\n"))[1]
