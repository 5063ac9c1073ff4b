import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ppl_estimation as pe
from tests.cmdstan import write_chains

RNG = np.random.default_rng(0)
DRAWS = {"sigma": RNG.gamma(3, size=(2, 6)), "Z": RNG.normal(size=(2, 6, 2, 3))}
pytestmark = pytest.mark.filterwarnings("ignore::ppl_estimation.EstimationWarning")


def columns(draws, style, base=1):
    """Flatten draws with the first index fastest, as Stan does."""
    flat = {}
    for name, values in draws.items():
        for backwards in np.ndindex(values.shape[:1:-1]):
            index = [str(i + base) for i in backwards[::-1]]
            label = ".".join([name, *index]) if style == "dots" else f"{name}[{','.join(index)}]"
            flat[label if index else name] = values[:, :, *backwards[::-1]]
    return flat


def tidy(draws=DRAWS, style="brackets", base=1):
    chain, draw = np.indices(next(iter(draws.values())).shape[:2]) + 1
    flat = {"chain": chain, "draw": draw, **columns(draws, style, base)}
    return pd.DataFrame({name: values.ravel() for name, values in flat.items()})


def cmdstan(draws=DRAWS, chain=0, *, warmup=0, thin=1, digits=17, saved="1"):
    flat = columns(draws, "dots")
    table = np.column_stack([values[chain] for values in flat.values()])
    rows = [",".join(["-7.49727", "0", *(f"{x:.{digits}g}" for x in row)]) for row in table]
    lines = [
        "# stan_version_major = 2",
        "# method = sample (Default)",
        f"#     num_samples = {thin * len(rows) - thin + 1}",
        f"#     num_warmup = {thin * warmup or 1000}",
        f"#     save_warmup = {saved if warmup else 'false (Default)'}",
        f"#     thin = {thin}",
        ",".join(["lp__", "divergent__", *flat]),
        *[",".join(["99.125", "1", *["99.5"] * len(flat)])] * warmup,
        "# Adaptation terminated",
        *rows,
        "#  Elapsed Time: 0.01 seconds (Warm-up)",
    ]
    return "\n".join(lines) + "\n"


def tree(draws=DRAWS):
    dims = {"sigma": ("chain", "draw"), "Z": ("chain", "draw", "a", "b")}
    posterior = xr.Dataset({name: (dims[name], draws[name]) for name in draws}, {"a": ["x", "y"]})
    return xr.DataTree.from_dict({"posterior": posterior, "warmup_posterior": posterior + 99})


@pytest.fixture
def read(tmp_path):
    def read_(*contents, suffix=".csv", **options):
        paths = [tmp_path / f"file{index}{suffix}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            content = content.to_csv(index=False) if hasattr(content, "to_csv") else content
            path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
        return pe.read_draws(paths, **options)

    return read_


def assert_holds(result, draws=DRAWS):
    assert set(result.posterior.data_vars) == set(draws)
    for name, values in draws.items():
        np.testing.assert_array_equal(result.posterior[name], values, strict=True)


def test_cmdstans_draws_that_are_right_but_few(tmp_path):
    theta = np.random.default_rng(1).beta(3, 9, (4, 30))
    draws = pe.read_draws(write_chains(tmp_path / "fit", {"theta": theta}) / "chain*.csv")
    np.testing.assert_allclose(draws.posterior["theta"], theta, rtol=5e-6)
    assert pe.validate(draws, {"theta": stats.beta(3, 9)}).status == "inconclusive"
    assert pe.validate(draws, {"theta": stats.beta(9, 3)}).status == "disagree"


def test_derived_entries_match_the_transformed_parameters_in_the_file(tmp_path):
    rng = np.random.default_rng(1)
    (mu, tau), z = rng.gamma(3, size=(2, 4, 100, 1)), rng.normal(size=(4, 100, 8))
    written = {"mu": mu[..., 0], "tau": tau[..., 0], "z": z, "theta": mu + tau * z}
    draws = pe.read_draws(write_chains(tmp_path / "fit", written), derive={"again": "mu + tau * z"})
    np.testing.assert_allclose(draws.posterior["again"], written["theta"], atol=5e-4)
    assert draws.sample_stats["diverging"].dtype == bool


def test_saved_warmup_is_left_out_and_matrices_are_column_major(tmp_path):
    written = {"Z": np.random.default_rng(1).normal(size=(1, 200, 4, 6))}
    path = write_chains(tmp_path / "fit", written, warmup=100) / "chain1.csv"
    table, posterior = pd.read_csv(path, comment="#")[100:], pe.read_draws(path).posterior
    assert posterior["Z"].shape == (1, 100, 4, 6)
    np.testing.assert_allclose(posterior["Z"][0, :, 1, 4], table["Z.2.5"], rtol=1e-14)


def test_a_regressions_draws_agree_once_renamed_and_derived(read):
    rng = np.random.default_rng(1)
    coef, precision = np.array([5.8, 0.06]), np.array([[12.0, 800], [800, 54000]])
    sigma = np.sqrt(stats.invgamma(600, scale=480).rvs((4, 1000), random_state=rng))
    noise = rng.multivariate_normal([0, 0], np.linalg.inv(precision), (4, 1000))
    table = tidy({"beta": coef + sigma[..., None] * noise, "sigma": sigma})
    draws = read(table, rename={"beta": "coef"}, derive={"sigma2": "sigma**2"})
    assert pe.validate(draws, pe.ConjugateRegression(coef, precision, 600, 480))
    assert not pe.validate(draws, pe.ConjugateRegression(coef, precision, 600, 468))


@pytest.mark.parametrize("options", [{}, {"warmup": 3}, {"warmup": 2, "thin": 3, "saved": "true"}])
def test_cmdstan_chains(read, options):
    result = read(cmdstan(chain=0, **options), cmdstan(chain=1, **options))
    assert_holds(result)
    assert not result.sample_stats["diverging"].any()


@given(
    shape=st.lists(st.integers(1, 11), max_size=2),
    chains=st.integers(1, 11),
    style=st.sampled_from(["dots", "brackets"]),
    base=st.integers(0, 1),
    seed=st.integers(0, 99),
)
def test_tidy_files_in_any_order_of_rows_and_columns(read, shape, chains, style, base, seed):
    draws = {"v": np.random.default_rng(seed).normal(size=(chains, 11, *shape))}
    table = tidy(draws, style, base).sample(frac=1, random_state=seed)
    assert_holds(read(table.sample(frac=1, axis=1, random_state=seed)), draws)


def test_tidy_files_from_r_and_windows(read):
    table = tidy().rename(columns={"chain": ".chain", "draw": ".iteration"})
    table[".draw"] = range(1, 13)
    assert_holds(read("\ufeff" + table.to_csv(lineterminator="\r\n") + "\r\n"))


def test_names_with_commas_need_no_quotes(read):
    assert_holds(read(tidy().to_csv(index=False).replace('"', "")))


def test_one_chain_needs_no_chain_column(read):
    first = {name: values[:1] for name, values in DRAWS.items()}
    assert_holds(read(tidy(first).drop(columns="chain")), first)


def test_labels_are_kept_so_that_validate_can_align_them(read):
    rows = pd.DataFrame(RNG.normal([0, 9], size=(30, 2)), columns=["a", "b"])
    posterior = pe.MvNormalMean.noninformative(np.eye(2)).update(rows)
    table = tidy({"mu": posterior.sample(2000, seed=0)["mu"][None, :, ::-1]})
    assert pe.validate(read(table.rename(columns={"mu[1]": "mu[b]", "mu[2]": "mu[a]"})), posterior)


def test_netcdf_with_and_without_groups(read):
    assert_holds(read(tree().to_netcdf(engine="h5netcdf"), suffix=".nc"))
    flat = tree().posterior.to_dataset().transpose("b", "draw", "a", "chain").transpose("a", ...)
    halves = [flat.isel(chain=[chain]).to_netcdf(engine="h5netcdf") for chain in (0, 1)]
    result = read(*halves, suffix=".nc")
    assert_holds(result)
    assert list(result.posterior["a"]) == ["x", "y"]


def test_formulas_see_one_draw_at_a_time(read):
    formulas = {"S": "Z @ Z.T", "top": "sqrt(S[0, 0]) / s", "total": lambda draw: draw["Z"].sum()}
    posterior = read(tidy(), rename={"sigma": "s"}, derive=formulas).posterior
    Z = DRAWS["Z"]
    np.testing.assert_allclose(posterior["S"], np.einsum("cdik,cdjk->cdij", Z, Z))
    np.testing.assert_allclose(
        posterior["top"] * DRAWS["sigma"], np.linalg.norm(Z[:, :, 0], axis=2)
    )
    np.testing.assert_allclose(posterior["total"], Z.sum(axis=(2, 3)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": {"tau": "s"}}, "cannot rename 'tau'.*sigma"),
        ({"rename": {"sigma": "Z"}}, "cannot rename"),
        ({"rename": {"sigma": "a/b"}}, "another name"),
        ({"derive": {"v": "tau**2"}}, "cannot derive 'v'.*tau"),
        ({"derive": {"v": "sigma**"}}, "SyntaxError"),
        ({"derive": {"v": "Z[2, 0]"}}, "IndexError"),
        ({"derive": {"v": "'text'"}}, "real numbers"),
    ],
)
def test_bad_renaming_and_deriving(read, options, message):
    with pytest.raises(pe.InputError, match=message):
        read(tidy(), **options)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ([""], "no draws"),
        ([b"\xff\xfe"], "UTF-8"),
        ([tidy().drop(columns="draw")], "columns chain and draw"),
        ([tidy()[["chain", "draw"]]], "no column of draws"),
        ([tidy().drop(columns="chain")], "line 8 repeats"),
        ([tidy()[:-1]], "chain 2 has 5 draws and chain 1 has 6"),
        ([tidy().drop(columns="Z[2,3]")], r"shape \(2, 3\), and only 5"),
        ([tidy(style="dots").drop(columns=["Z.1.2", "Z.2.2"])], "skip"),
        ([tidy().assign(Z=1.5)], "numbers of indices"),
        ([tidy().assign(**{"Z.1.1": 1.5})], "name of its own"),
        ([tidy().assign(sigma="high")], "line 2 has 'high' in the column 'sigma'"),
        ([tidy().to_csv(index=False) + "2,7,1.5"], "line 14 has 3 cells.*cut short"),
        ([tidy(), tidy()], "chains 0 and 2 hold the same"),
        ([tidy(), tidy().drop(columns="sigma")], "differ in the variable 'sigma'"),
        ([tidy(), tidy().query("draw < 6")], "5 draws a chain"),
        ([cmdstan(warmup=3, saved="0")], "promise 0 rows of warm-up and 6 draws, and it has 9"),
        ([cmdstan(warmup=3, saved="0").replace("samples = 6", "samples = 9")], "contradicts"),
        ([cmdstan().replace("= sample", "= optimize")], "'optimize', which gives no draws"),
        ([cmdstan().replace("thin = 1", "thin = 0")], "valid"),
    ],
)
def test_bad_files(read, contents, message):
    with pytest.raises(pe.InputError, match=message):
        read(*contents)


def test_missing_files(tmp_path):
    for paths in (tmp_path / "none.csv", tmp_path, []):
        with pytest.raises(pe.InputError, match="file of draws"):
            pe.read_draws(paths)


@pytest.mark.parametrize("cell", ["", "NA", "nan", "inf"])
def test_nan_is_an_error_only_in_a_variable_that_is_judged(read, cell):
    table = tidy().astype({"sigma": object})
    table.loc[8, "sigma"] = cell
    draws = read(table)
    assert pe.validate(draws, {"Z": stats.norm(np.zeros((2, 3)))}).status == "inconclusive"
    with pytest.raises(pe.InputError, match=r"'sigma' has 1 NaN.*chain 1, draw 2"):
        pe.validate(draws, {"sigma": stats.gamma(3)})


@pytest.mark.parametrize(("mean", "sd"), [(1234.5, 0.03), (1e7 + 0.2, 0.003), (1e-8, 1e-14)])
def test_six_digits_that_hide_the_spread_are_reported(read, mean, sd):
    draws = {"mu": RNG.normal(mean, sd, (1, 200)), "fine": RNG.normal(size=(1, 200))}
    with pytest.warns(pe.EstimationWarning, match="draws of mu are"):
        read(cmdstan(draws, digits=6))


@pytest.mark.filterwarnings("error")
def test_enough_digits_counts_and_constants_are_not_reported(read):
    counts, ones = RNG.poisson(2, (1, 200)), np.ones((1, 200))
    draws = {"mu": RNG.normal(1234.5, 1, (1, 200)), "count": counts, "one": ones}
    assert not any(each.attrs for each in read(cmdstan(draws, digits=6)).posterior.values())


def test_too_few_decimal_places_are_reported(read):
    with pytest.warns(pe.EstimationWarning, match="draws of p are"):
        read(
            tidy({"p": RNG.normal(0.02, 0.004, (2, 99)), "q": RNG.normal(99, 9, (2, 99))}).round(3)
        )


def test_cmdstan_cut_at_any_byte_is_refused_or_complete(read):
    text = cmdstan({"sigma": DRAWS["sigma"]}, warmup=2)
    end_of_draws = text.index("#  Elapsed")
    for size in range(end_of_draws):
        with pytest.raises(pe.InputError):
            read(text[:size])
    assert_holds(read(text[:end_of_draws]), {"sigma": DRAWS["sigma"][:1]})


def test_tidy_cut_at_any_byte_gives_no_wrong_number_in_silence(read):
    text, silent = tidy({"sigma": DRAWS["sigma"]}).to_csv(index=False), []
    for size in range(len(text)):
        with warnings.catch_warnings():
            warnings.simplefilter("error", pe.EstimationWarning)
            try:
                silent.append(read(text[:size]).posterior["sigma"].values)
            except (pe.InputError, pe.EstimationWarning):
                continue
    # Whole lines of the first chain are a valid shorter run, and nothing can tell otherwise.
    assert silent
    for values in silent:
        np.testing.assert_array_equal(values, DRAWS["sigma"][:1, : values.shape[1]])


def test_a_whole_file_without_its_last_line_end_is_read_with_a_warning(read):
    with pytest.warns(pe.EstimationWarning, match="no line end"):
        result = read("chain,draw,x\n1,1,0.5\n1,2,3.125")
    assert_holds(result, {"x": np.array([[0.5, 3.125]])})


@given(share=st.floats(0, 0.999))
def test_netcdf_cut_short_is_refused(read, share):
    content = bytes(tree().to_netcdf(engine="h5netcdf"))
    with pytest.raises(pe.InputError, match="cut short"):
        read(content[: int(share * len(content))], suffix=".nc")


PIECES = st.sampled_from(
    [*',"#\n\r\0[].-/ =019', "__", "nan", "1e999", "chain", "draw", "Z_dim_0", "²", "9" * 30, ""]
)


@settings(max_examples=300)
@given(
    text=st.sampled_from([cmdstan(warmup=2, digits=3), tidy().round(2).to_csv(index=False)]),
    edits=st.lists(st.tuples(st.integers(0, 400), st.integers(0, 6), PIECES), max_size=4),
)
def test_damaged_text_is_read_or_refused_in_one_line(read, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    assert_read_or_refused(read, text)


@settings(max_examples=200)
@given(st.lists(st.lists(PIECES | st.just("Z"), max_size=5).map("".join), min_size=1, max_size=4))
def test_any_header_is_read_or_refused_in_one_line(read, names):
    table = pd.DataFrame(np.arange(3.0 * len(names)).reshape(3, -1) / 7, columns=names)
    assert_read_or_refused(read, table.to_csv(index_label="draw"))


def assert_read_or_refused(read, content):
    try:
        posterior, message = read(content).posterior, ""
    except pe.InputError as error:
        posterior, message = {}, str(error)
    assert "\n" not in message
    assert message or posterior.data_vars
    assert all(each.dims[:2] == ("chain", "draw") and each.size for each in posterior.values())
