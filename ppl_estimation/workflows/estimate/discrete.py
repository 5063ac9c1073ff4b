"""The predictive and the test of the model, for labels and for counts."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ...aliases import Array, Values
from ...digits import number
from .model_fit import ALPHA, ModelFit, rejection
from .problem import Problem

_MOST_BARS, _DRAWS_AVERAGED, _FEWEST = 40, 1000, 5


class Shares(NamedTuple):
    """The share of rows in each category or range of counts: as seen, and for a new row.

    ``edges`` bound the ranges of counts, and ``labels`` name the categories.
    """

    name: str
    labels: list[str] | None
    edges: Array | None
    observed: Array
    exact: Array
    sampled: Array | None
    plug_in: Array


def shares(problem: Problem, ml: Values, draws: Values | None) -> Shares:
    """Compute the chance of each value: exact, averaged over the draws, and by the ML estimate."""
    (name,), posterior = problem.outcomes, problem.posterior
    if "p" in ml:
        labels, exact = list(map(str, posterior.categories)), posterior.predictive().mean()
        sampled = None if draws is None else draws["p"].mean(axis=0)
        return Shares(name, labels, None, ml["p"], exact, sampled, ml["p"])
    new, counts = posterior.predictive(), problem.sample[1][:, 0]
    ends = [*new.interval(0.998), *(np.quantile(counts, [0.002, 0.998]) if len(counts) else ())]
    low, high = np.floor(min(ends)), np.ceil(max(*ends, 1))
    width = np.ceil((high - low + 1) / _MOST_BARS)
    edges = low - 0.5 + width * np.arange((high - low) // width + 2)

    def of_rates(rates: Array) -> Array:
        return np.diff(stats.poisson.cdf(edges, np.reshape(rates, (-1, 1))).mean(axis=0))

    sampled = None
    if draws is not None:
        sampled = of_rates(draws["rate"][:: max(len(draws["rate"]) // _DRAWS_AVERAGED, 1)])
    observed = np.histogram(counts, edges)[0] / max(len(counts), 1)
    return Shares(
        name, None, edges, observed, np.diff(new.cdf(edges)), sampled, of_rates(ml["rate"])
    )


def discrete_fit(problem: Problem) -> ModelFit:
    """Test all the counts for more or less spread than a Poisson has. Labels need no test."""
    if "p" in problem.posterior.variables:
        return ModelFit("untested", "Any column of labels fits it, if its rows are independent.")
    rows, events = problem.data.n, problem.data.events
    if min(rows, events) < _FEWEST:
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
    return ModelFit("fails", rejection(f"{rows:,.0f} rows"), [finding])
