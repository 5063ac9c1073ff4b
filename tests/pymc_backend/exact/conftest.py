import numpy as np
import pytest
from scipy import special, stats

CHANCES = np.array([1e-4, 0.025, 0.3, 0.5, 0.8, 0.975, 1 - 1e-4])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def schools():
    """The effects and standard errors of the eight schools (Rubin 1981)."""
    return np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])


@pytest.fixture(scope="session")
def assert_same_law():
    """Compare a marginal with a frozen SciPy distribution, in units of its own spread."""

    def compare(found, expected, tolerance=1e-6):
        chances = CHANCES.reshape(-1, *[1] * np.ndim(expected.median()))
        x, spread = expected.ppf(chances), expected.ppf(0.84) - expected.median()
        assert np.abs(special.ndtri(found.cdf(x)) - special.ndtri(chances)).max() < 30 * tolerance
        assert np.abs(expected.cdf(found.ppf(chances)) - chances).max() < tolerance
        assert np.abs(found.sf(x) - (1 - chances)).max() < tolerance
        assert np.abs(found.pdf(x) / expected.pdf(x) - 1).max() < 100 * tolerance
        for moment in ("mean", "std"):
            ours, theirs = getattr(found, moment)(), getattr(expected, moment)()
            if np.isfinite(theirs).all():
                assert np.abs((ours - theirs) / spread).max() < 10 * tolerance
            else:
                assert not np.isfinite(ours).any()

    return compare


@pytest.fixture(scope="session")
def look_standard():
    """Tell whether scores pass for independent N(0, 1), with about one false alarm in 10,000."""

    def judge(scores):
        z = np.array(list(scores.values()))
        pairs = np.atleast_2d(np.corrcoef(z))[np.triu_indices(len(z), 1)] * np.sqrt(z.shape[1])
        chances = np.append(
            stats.ks_1samp(z, special.ndtr, axis=1).pvalue, special.erfc(abs(pairs) / 2**0.5)
        )
        return chances.min() > 1e-4 / len(chances)

    return judge


@pytest.fixture(scope="session")
def brute_force():
    """Sum a log density over the middles of equal cells. Each axis is (low, high, cells).

    Returns the log of the integral, and the mean and sd of each coordinate.
    """

    def integrate(log_density, *axes):
        steps = [(high - low) / cells for low, high, cells in axes]
        lines = [
            low + step * (np.arange(n) + 0.5) for (low, _, n), step in zip(axes, steps, strict=True)
        ]
        points = np.meshgrid(*lines, indexing="ij", sparse=True)
        logs = log_density(*points)
        total = special.logsumexp(logs)
        weights = np.exp(logs - total)
        means = np.array([(weights * x).sum() for x in points])
        variances = [(weights * (x - m) ** 2).sum() for x, m in zip(points, means, strict=True)]
        return total + np.log(steps).sum(), means, np.sqrt(variances)

    return integrate


@pytest.fixture(scope="session")
def assert_matches(brute_force):
    """Compare the evidence, and the moments of the first scalars, with those of brute force."""

    def compare(posterior, log_density, *axes, tolerance=1e-6):
        log_evidence, means, sds = brute_force(log_density, *axes)
        marginals = [posterior.marginal(name) for name in posterior.variables]
        found = np.vstack(
            [np.c_[np.ravel(each.mean()), np.ravel(each.std())] for each in marginals]
        )
        assert np.abs((found[: len(axes)].T - [means, sds]) / sds).max() < tolerance
        if posterior.log_evidence is not None:
            assert posterior.log_evidence == pytest.approx(log_evidence, abs=tolerance)

    return compare
