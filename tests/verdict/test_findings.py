"""What "disagree" says: the right variable, the right kind of fault, and the right size."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ppl_estimation as pe

NORMAL = {"x": stats.norm()}
PSI = np.array([[4.0, 3.0], [3.0, 9.0]])
NOISE = 0.09
"""Four standard errors of the mean of ``z``. Those of a spread are smaller."""


def sizes(verdict):
    assert (verdict.status, verdict.cause) == ("disagree", "draws")
    return {finding.aspect: finding.size for finding in verdict.findings}


@pytest.mark.parametrize(
    ("shift", "stretch"),
    [(0.3, 1), (-1, 1), (100, 1), (0, 0.7), (0, 1.5), (0, 100), (0, 1e-3), (0.5, 1.3), (100, 0.1)],
)
@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1e9, 1e-3), (0, 1e-17), (-3e20, 1e20)])
def test_centre_and_spread_are_told_apart_in_any_units(z, shift, stretch, origin, unit):
    draws = {"x": origin + unit * (shift + stretch * z)}
    found = sizes(pe.validate(draws, {"x": stats.norm(origin, unit)}))
    expected = {"centre": pytest.approx(shift, abs=NOISE * stretch)} if shift else {}
    if stretch != 1:
        expected["spread"] = pytest.approx(stretch - 1, abs=NOISE * stretch)
    assert found == expected


def test_a_message_quotes_the_users_names_and_units(chains_of):
    table = pd.DataFrame({"bill_mm": [44.0], "mass_g": [4200.0]})
    posterior = pe.MvNormalMean.noninformative(np.diag([4.0, 100.0**2])).update(table)
    mu = chains_of(posterior)["mu"]
    mu[..., 1] += 4250 - mu[..., 1].mean()
    assert str(pe.validate({"mu": mu}, posterior)) == (
        "disagree: The draws do not match the exact posterior.\n- The centre of mu[mass_g] is "
        "0.50 posterior sd too high: the draws' mean is 4250, and should be 4200."
    )


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (stats.t(5, scale=0.6**0.5), "tails of x are too heavy"),
        (stats.uniform(-(3**0.5), 12**0.5), "tails of x are too light"),
        (stats.truncnorm(-2.3, np.inf), "lower tail of x is too light, or cut short: 0.0%"),
        (stats.truncnorm(-np.inf, 2.3), "upper tail of x is too light, or cut short: 0.0%"),
    ],
)
def test_tails(z, wrong, words):
    assert words in str(pe.validate({"x": wrong.ppf(special.ndtr(z))}, NORMAL))


def test_a_wrong_shape_between_right_tails(z):
    peaked = np.where(abs(z) < 1.2, z * abs(z) / 1.2, z)
    verdict = pe.validate({"x": peaked / peaked.std()}, NORMAL)
    assert "The shape of x is too peaked" in str(verdict)


def test_one_wild_draw_is_located(z):
    z[2, 500] = 1e6
    (finding,) = pe.validate({"x": z}, NORMAL).findings
    assert "in chain 2, draw 500" in finding.message


def test_warm_up_that_was_left_in_is_suggested(z):
    verdict = pe.validate({"x": z + 30 * np.exp(-np.arange(1000) / 5)}, NORMAL)
    assert verdict.status == "disagree"
    assert "Was warm-up left in?" in str(verdict)


def test_a_chain_in_a_false_mode_is_named(z):
    z[3] += 10
    verdict = pe.validate({"x": z}, NORMAL)
    assert verdict.status == "disagree"
    assert "in chain 3" in str(verdict)
    assert "have not mixed" in str(verdict)


def test_a_posterior_without_moments_is_judged_by_quantiles(z):
    cauchy, reference = stats.cauchy.ppf(special.ndtr(z)), {"x": stats.cauchy()}
    assert pe.validate({"x": cauchy}, reference).status == "agree"
    assert "the draws' median is" in str(pe.validate({"x": cauchy + 0.5}, reference))
    stretched = pe.validate({"x": 10 * cauchy}, reference)
    assert sizes(stretched) == {"spread": pytest.approx(9, abs=1.6)}


@pytest.mark.parametrize(("right", "wrong"), [(0, 0.3), (0.8, -0.8), (0.999, 0.99)])
def test_a_wrong_correlation_is_quoted(chains_of, right, wrong):
    def posterior(correlation):
        cov = np.array([[1, 0, correlation], [0, 1, 0], [correlation, 0, 1]])
        return pe.MvNormalMean(np.zeros(3), cov, np.eye(3))

    (finding,) = pe.validate(chains_of(posterior(wrong)), posterior(right)).findings
    assert (finding.aspect, finding.variables) == ("correlation", ("mu[0]", "mu[2]"))
    assert finding.size == pytest.approx(wrong - right, abs=4 * (1 - wrong**2) / 4000**0.5)


@pytest.mark.parametrize(
    "posterior", [pe.NormalInverseGamma(1, 10, 3, 2), pe.NormalInverseWishart([0, 0], 3, 10, PSI)]
)
def test_a_mean_that_ignores_its_variance_is_wrong_dependence(chains_of, posterior):
    draws = chains_of(posterior)
    (finding,) = pe.validate(draws | {"mu": draws["mu"][::-1]}, posterior).findings
    assert finding.aspect == "dependence"
    assert any(label.startswith("mu") for label in finding.variables)


def test_a_prior_on_sigma_in_place_of_its_square(public_data, rng):
    x = pd.read_csv(public_data / "midge.csv").to_numpy().ravel()
    exact = pe.NormalInverseGamma(mean=1.9, kappa=1, alpha=3, beta=0.05).update(x)

    def draws_by_grid(log_prior):
        mu, sigma = np.meshgrid(np.linspace(1.3, 2.3, 700), np.linspace(0.03, 0.6, 700))
        log_p = log_prior(sigma) + stats.norm.logpdf(mu, 1.9, sigma)
        p = special.softmax(log_p + sum(stats.norm.logpdf(each, mu, sigma) for each in x))
        at = rng.choice(p.size, (4, 1000), p=p.ravel())
        return {"mu": mu.flat[at], "sigma2": sigma.flat[at] ** 2}

    prior = stats.invgamma(3, scale=0.05)
    assert pe.validate(draws_by_grid(lambda s: prior.logpdf(s**2) + np.log(s)), exact)
    verdict = pe.validate(draws_by_grid(prior.logpdf), exact)
    assert sizes(verdict)["centre"] < 0
    assert "The centre of sigma2" in str(verdict)


def test_a_wishart_scale_taken_for_its_inverse(rng):
    def judge(scale):
        draws = stats.invwishart(10, scale).rvs((4, 1000), random_state=rng)
        return pe.validate({"cov": draws}, {"cov": stats.invwishart(10, PSI)})

    assert judge(PSI).status == "agree"
    found = {(f.variables[0], f.aspect): f.size for f in judge(np.linalg.inv(PSI)).findings}
    assert found["cov[0, 0]", "spread"] + 1 == pytest.approx(1 / 12, rel=0.1)
    assert found["cov[0, 0]", "centre"] < 0
    assert "tails" not in {aspect for _, aspect in found}


def test_a_draw_outside_the_support_is_located(chains_of):
    posterior = pe.NormalInverseGamma(0, 1, 3, 2)
    draws = chains_of(posterior)
    draws["sigma2"][1, 7] = -0.5
    (finding,) = pe.validate(draws, posterior).findings
    assert (finding.variables, finding.aspect) == (("sigma2",), "support")
    assert "-0.5 in chain 1, draw 7" in finding.message


@pytest.mark.parametrize("matrix", [[[1, 2], [2, 1]], [[1, 0.1], [0.5, 1]]])
def test_a_matrix_that_is_no_covariance_is_located(chains_of, matrix):
    posterior = pe.NormalInverseWishart([0, 0], 3, 10, PSI)
    draws = chains_of(posterior)
    draws["cov"][0, 3] = matrix
    (finding,) = pe.validate(draws, posterior).findings
    assert (finding.variables, finding.aspect) == (("cov",), "support")
    assert "chain 0, draw 3" in finding.message


def test_the_worst_finding_comes_first(z):
    draws = {"a": z + 0.3, "b": z[::-1] - 2, "c": z[:, ::-1] * 1.5}
    verdict = pe.validate(draws, dict.fromkeys(draws, stats.norm()))
    assert [finding.variables[0] for finding in verdict.findings] == ["b", "c", "a"]
