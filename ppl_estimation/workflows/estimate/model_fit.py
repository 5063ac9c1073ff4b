"""Whether the model describes the data. A sampler can be right about a wrong model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, stats

from ...aliases import Array, Index, Mask
from ...conjugate.dirichlet_categorical import CategoricalLikelihood
from ...conjugate.gamma_poisson import PoissonLikelihood
from ...conjugate.likelihood import GaussianLikelihood
from ...digits import number
from ...gaussian.linalg import inverse, is_positive_definite
from .problem import Problem

ALPHA = 0.01
"""The greatest chance that data from the model get "fails", as for a verdict."""
_LEVEL = ALPHA / 4
"""Bonferroni's share for each of the tests of outliers, shape, trend and stated noise."""
_FEWEST_SPARE_ROWS = 7
"""Residual degrees of freedom. With fewer, a test at this level has next to no power."""
_MOST_OUTLIERS = 10
"""More would be no short list of rows to look at, and the test of shape then speaks."""
_FEWEST_COUNTS = 5
"""The usual floor on the rows and the events for Pearson's X² to be approximated."""


class QQPlot(NamedTuple):
    """Sorted residuals, or distances, beside those of a Gaussian and their 99% range."""

    expected: Array
    observed: Array
    lower: Array
    upper: Array
    is_outlier: Mask
    are_distances: bool


@dataclass(frozen=True)
class ModelFit:
    """``status`` is "fits", "fails" or "untested". Rows are numbered from 1, below the header."""

    status: str
    summary: str
    findings: tuple[str, ...] = ()
    outlier_rows: tuple[int, ...] = ()
    quantiles: QQPlot | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return ``model_fit`` in ``result.json``."""
        names = ("status", "summary", "findings", "outlier_rows")
        return {name: getattr(self, name) for name in names}


class _Residuals(NamedTuple):
    """Least-squares residuals, the same with unit covariance, and their degrees of freedom."""

    raw: Array
    white: Array
    df: int

    @classmethod
    def of(cls, design: Array, outcomes: Array) -> "_Residuals | None":
        """Fit the rows. Returns None if the residuals are too few, or lie in a subspace."""
        if len(design) < design.shape[1] + outcomes.shape[1] + _FEWEST_SPARE_ROWS - 1:
            return None
        if (constant := np.ptp(design, axis=0) == 0).any() and design[0, constant].any():
            design, outcomes = design - design[0] * ~constant, outcomes - outcomes[0]
        basis = linalg.orth(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300))
        raw = outcomes - basis @ (basis.T @ outcomes)
        df = len(design) - basis.shape[1]
        if not is_positive_definite(cov := raw.T @ raw / df):
            return None
        leverage = np.sum(basis**2, axis=1)
        white = linalg.solve_triangular(np.linalg.cholesky(cov), raw.T, lower=True).T
        return cls(raw, white / np.sqrt(np.maximum(1 - leverage, 1e-12))[:, None], df)

    def distances(self) -> Any:
        """Return the distribution of a row's squared length, for Gaussian data."""
        dim = self.white.shape[1]
        return stats.beta(dim / 2, (self.df - dim) / 2, scale=self.df)


def model_fit(problem: Problem) -> ModelFit:
    """Run the tests that there are for a group's likelihood."""
    match problem.likelihood:
        case GaussianLikelihood(known_cov=known_cov):
            return _residual_tests(problem, known_cov)
        case PoissonLikelihood():
            return _dispersion_test(problem)
        case CategoricalLikelihood():
            return ModelFit(
                "untested", "Any column of labels fits it, if its rows are independent."
            )
    return ModelFit(
        "untested", "There is no test of its fit; compare the predictive with the data."
    )


def _dispersion_test(problem: Problem) -> ModelFit:
    """Fisher's index of dispersion: test all counts for more or less spread than a Poisson has."""
    rows, events = problem.data.n, problem.data.events
    if min(rows, events) < _FEWEST_COUNTS:
        return ModelFit("untested", "There are too few rows or events to test the model.")
    ratio = problem.group.stats.complete.cov(ddof=1)[0, 0] * rows / events
    # Given their sum the counts are multinomial, and these are the exact moments of Pearson's X².
    df, step = rows - 1, 2 * rows / events
    variance = 2 * df * (1 - 1 / events)
    skew = 4 * df * (events - 1) * (2 * events + rows - 6) / events**2 / variance**1.5
    null = stats.pearson3(skew, df, np.sqrt(variance))
    tails = null.sf(ratio * df - step / 2), null.cdf(ratio * df + step / 2)
    if min(tails) >= ALPHA / 4:
        summary = f"The spread of {rows:,.0f} counts is as a Poisson distribution has it."
        return ModelFit("fits", summary)
    kind, width = ("over", "narrow") if ratio > 1 else ("under", "wide")
    finding = (
        f"The counts of {problem.outcomes[0]} are {kind}dispersed: their variance is "
        f"{number(ratio, ratio, 2)} times their mean, where a Poisson's equals it. The intervals "
        f"are therefore too {width}."
    )
    return ModelFit("fails", _rejection(f"{rows:,.0f} rows"), (finding,))


def _residual_tests(problem: Problem, known_cov: Array | None) -> ModelFit:
    """Test the complete rows of the sample for outliers, shape, trend and the stated noise."""
    design, outcomes = problem.sample
    if binary := tuple(_yes_or_no(problem)):
        return ModelFit("fails", "It is the wrong model for these data.", binary)
    everything = _Residuals.of(design, outcomes)
    if everything is None:
        return ModelFit("untested", "There are too few distinct complete rows to test the model.")
    kept, rest = _without_outliers(design, outcomes, everything)
    outliers = np.flatnonzero(~kept)
    findings = [_describe_outliers(problem, outliers)] if outliers.size else []
    if rest is not None:
        findings += _shape(rest.raw, problem.outcomes, "Without them, the" if findings else "The")
    if rest is not None and problem.is_regression:
        findings += _trends(outcomes[kept, 0] - rest.raw[:, 0], rest.raw[:, 0])
    if known_cov is not None:
        findings += _noise(everything, known_cov, problem.outcomes)

    tested = f"{len(design):,} rows"
    if len(design) < problem.group.stats.complete.n:
        tested = f"a random sample of {tested}"
    if findings:
        summary = _rejection(tested)
    else:
        summary = f"Tests of {tested} find no outlier and no departure from it."
    rows = tuple((problem.sample_index[outliers] + 1).tolist())
    status = "fails" if findings else "fits"
    return ModelFit(status, summary, tuple(findings), rows, _quantiles(everything, ~kept))


def _rejection(tested: str) -> str:
    """Sum up a model that fails."""
    return (
        f"Tests of {tested} reject it. The posterior is exact for that model, but may mislead "
        "about the world."
    )


def _yes_or_no(problem: Problem) -> Iterator[str]:
    """Name the outcomes that are only 0 and 1, in the sample and by the moments of all rows."""
    rows, first = problem.group.sample, len(problem.columns) - len(problem.outcomes)
    for at, name in enumerate(problem.outcomes, first):
        values, whole = rows[~np.isnan(rows[:, at]), at], problem.group.stats.column(at)
        if not len(values) or not np.isin(values, (0, 1)).all():
            continue
        if np.isclose(whole.cov().item(), whole.mean.item() * (1 - whole.mean.item()), 1e-6, 0):
            remedy = "For its proportions, use --family categorical"
            if problem.is_regression:
                remedy = "Use a logistic regression, or --family categorical with --by"
            yield f"{name} holds only 0 and 1, which no Gaussian describes. {remedy}."


def _without_outliers(
    design: Array, outcomes: Array, residuals: _Residuals
) -> tuple[Mask, _Residuals | None]:
    """Generalised ESD test: peel off the farthest rows in turn, since one can hide another.

    The outliers are all those up to the last that is significant. The first step has half of the
    level, and the others share the rest.
    """
    kept = np.ones(len(design), dtype=bool)
    best: tuple[Mask, _Residuals | None] = kept.copy(), residuals
    steps = int(np.clip(len(design) // 10, 1, _MOST_OUTLIERS))
    for step in range(steps):
        squares = np.sum(residuals.white**2, axis=1)
        p_value = len(squares) * residuals.distances().sf(squares.max())
        kept[np.flatnonzero(kept)[squares.argmax()]] = False
        rest = _Residuals.of(design[kept], outcomes[kept])
        if p_value < _LEVEL / 2 / (steps if step else 1):
            best = kept.copy(), rest
        if rest is None:
            break
        residuals = rest
    return best


def _describe_outliers(problem: Problem, outliers: Index) -> str:
    outcomes, index = problem.sample.outcomes, problem.sample_index
    parts = [
        f"{index[at] + 1:,}" + (f" ({outcomes[at, 0]:.12g})" if outcomes.shape[1] == 1 else "")
        for at in outliers
    ]
    count = "1 outlier lies" if len(parts) == 1 else f"{len(parts)} outliers lie"
    rows = "row" if len(parts) == 1 else "rows"
    count = f"At least {count}" if len(parts) == _MOST_OUTLIERS else count
    return f"{count} farther out than a Gaussian allows, in data {rows} {', '.join(parts)}."


def _shape(residuals: Array, names: tuple[str, ...], opening: str) -> Iterator[str]:
    for name, column in zip(names, (residuals / residuals.std(axis=0)).T, strict=True):
        p_value = stats.shapiro(column).pvalue * len(names)
        if p_value < _LEVEL:
            yield (
                f"{opening} shape of {name} is not Gaussian: skewness {stats.skew(column):z.2f} "
                f"and excess kurtosis {stats.kurtosis(column):z.2f}, where both should be near 0 "
                f"(Shapiro-Wilk p = {p_value:.1g})."
            )


def _trends(fitted: Array, residuals: Array) -> Iterator[str]:
    if np.ptp(fitted) < 1e-6 * residuals.std():
        return
    fitted = (fitted - fitted.mean()) / fitted.std()
    bend = fitted**2 - 1 - fitted * np.mean(fitted**3)
    if bend.std() > 1e-6 and stats.pearsonr(bend, residuals).pvalue < _LEVEL / 2:
        yield "The residuals curve with the fitted value, so the relation is not linear."
    change = stats.spearmanr(fitted, np.abs(residuals))
    if change.pvalue < _LEVEL / 2:
        direction = "grows" if change.statistic > 0 else "shrinks"
        yield f"The noise {direction} with the fitted value, but the model holds it constant."


def _noise(residuals: _Residuals, noise: Array, names: tuple[str, ...]) -> Iterator[str]:
    """Compare each column's spread, and then their correlations, with what was stated."""
    cov, df, stated = residuals.raw.T @ residuals.raw / residuals.df, residuals.df, np.diag(noise)
    ratios = df * np.diagonal(cov) / stated
    p_values = 2 * len(names) * np.minimum(stats.chi2.cdf(ratios, df), stats.chi2.sf(ratios, df))
    for at in (wrong := np.flatnonzero(p_values < _LEVEL / 2)):
        yield (
            f"The sd of {names[at]} is {number(np.sqrt(cov[at, at]))}, but its noise was stated as "
            f"{number(np.sqrt(stated[at]))}. The posterior sd is wrong in the same proportion."
        )
    if len(names) > 1 and not wrong.size:
        white = residuals.raw @ np.linalg.cholesky(inverse(noise))
        largest = np.abs(np.corrcoef(white, rowvar=False) - np.eye(len(names))).max()
        pairs = len(names) * (len(names) - 1) / 2
        if pairs * stats.beta.sf(largest**2, 0.5, (df - 1) / 2) < _LEVEL / 2:
            yield "The columns are not correlated in the way that the stated noise says."


def _quantiles(residuals: _Residuals, is_outlier: Mask) -> QQPlot:
    size, dim = residuals.white.shape
    values = residuals.white[:, 0] if dim == 1 else np.linalg.norm(residuals.white, axis=1)
    order, rank = np.argsort(values), np.arange(1, size + 1)
    shares = stats.beta(rank, size + 1 - rank).ppf([[0.5], [0.005], [0.995]])
    if dim == 1:
        bounds = np.sign(shares - 0.5) * np.sqrt(residuals.distances().ppf(np.abs(2 * shares - 1)))
    else:
        bounds = np.sqrt(residuals.distances().ppf(shares))
    return QQPlot(bounds[0], values[order], bounds[1], bounds[2], is_outlier[order], dim > 1)
