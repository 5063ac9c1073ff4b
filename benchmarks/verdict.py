"""How often the verdict flags right draws and wrong ones, beside the usual rules.

Every case has 4 chains of 1,000 draws in 4 dimensions, and is judged at alpha = 0.01. The KS test
is made of each marginal, with a Bonferroni correction.
"""

import argparse
from collections import Counter
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from scipy import signal, special, stats

import ppl_estimation as pe
from ppl_estimation.verdict.confirmation import confirm
from ppl_estimation.verdict.exact.basis import ExactBasis

CHAINS, DRAWS, DIM, ALPHA = 4, 1000, 4, 0.01
STANDARD = pe.MvNormalMean(np.zeros(DIM), np.eye(DIM), np.eye(DIM))
RULES = ("KS test", "3 MCSE", "10% rule")


def autoregressive(rng, lag_one=0.3, draws=DRAWS, dim=DIM):
    noise = rng.standard_normal((CHAINS, draws, dim))
    noise[:, 1:] *= np.sqrt(1 - lag_one**2)
    return signal.lfilter([1], [1, -lag_one], noise, axis=1)


def metropolis(rng, draws=DRAWS):
    """Random-walk Metropolis with the best step, started from the target."""
    steps = rng.standard_normal((draws, CHAINS, DIM)) * 2.38 / np.sqrt(DIM)
    allowances = 2 * rng.standard_exponential((draws, CHAINS))
    path, here = np.empty_like(steps), rng.standard_normal((CHAINS, DIM))
    for i, (step, allowance) in enumerate(zip(steps, allowances, strict=True)):
        accepted = (step * (step + 2 * here)).sum(axis=1) < allowance
        path[i] = here = here + step * accepted[:, None]
    return path.swapaxes(0, 1)


def on_standard(sampler, **options):
    return lambda rng, **size: ({"mu": sampler(rng, **options, **size)}, STANDARD)


def nuts(prior):
    """Return a case that samples new data each time, with 20 rows."""

    def case(rng):
        x = rng.standard_normal((20, DIM)) @ np.triu(np.ones((DIM, DIM)))
        posterior = prior.update(x)
        draws = pe.sample(prior, x, seed=rng).posterior
        return {name: draws[name].to_numpy() for name in posterior.variables}, posterior

    return case


def spoilt(change):
    """Return a case whose first coordinate is replaced by ``change(z, rng)``."""

    def case(rng):
        z = autoregressive(rng)
        z[..., 0] = change(z, rng)
        return {"mu": z}, STANDARD

    return case


def shaped(distribution):
    return spoilt(lambda z, rng: distribution.ppf(special.ndtr(z[..., 0])))


def at_stated_limit(rng):
    """A mean that is off by what "agree" says would have been seen, nine times in ten."""
    z = autoregressive(rng)
    z[..., 0] += pe.validate({"mu": z}, STANDARD).detectable_error
    return {"mu": z}, STANDARD


def student_copula(rng, df=5):
    z = autoregressive(rng)
    shared = np.sqrt(rng.chisquare(df, (CHAINS, DRAWS, 1)) / df)
    z[..., :2] = special.ndtri(special.stdtr(df, z[..., :2] / shared))
    return {"mu": z}, STANDARD


def shuffled(rng):
    """The marginals of a posterior whose correlations are all 0.3, drawn independently."""
    return {"mu": autoregressive(rng)}, pe.MvNormalMean(
        np.zeros(DIM), 0.7 * np.eye(DIM) + 0.3, np.eye(DIM)
    )


RIGHT = {
    f"lag-1 autocorrelation {lag_one}": on_standard(autoregressive, lag_one=lag_one)
    for lag_one in (-0.5, 0, 0.3, 0.5, 0.7, 0.9)
} | {"random-walk Metropolis": on_standard(metropolis)}
NUTS = {
    "NUTS, mean": nuts(pe.MvNormalMean.noninformative(0.5 * np.eye(DIM) + 0.5)),
    "NUTS, mean and covariance": nuts(pe.NormalInverseWishart.noninformative(DIM)),
}
# Each wrong case has the least share to catch, and the aspect that a finding should name.
WRONG = {
    "a mean off by 0.1 sd": (spoilt(lambda z, rng: z[..., 0] + 0.1), 0.8, "centre"),
    "a mean off by the stated limit": (at_stated_limit, 0.9, "centre"),
    "an sd 8% too small": (spoilt(lambda z, rng: z[..., 0] * 0.92), 0.95, "spread"),
    "an sd 8% too large": (spoilt(lambda z, rng: z[..., 0] * 1.08), 0.95, "spread"),
    "a stray correlation of 0.1": (
        spoilt(lambda z, rng: np.sqrt(0.99) * z[..., 0] + 0.1 * z[..., 1]),
        0.9,
        "correlation",
    ),
    "t(5) tails, same sd": (shaped(stats.t(5, scale=np.sqrt(0.6))), 0.95, "tails"),
    "both tails cut at 2.5 sd": (shaped(stats.truncnorm(-2.5, 2.5)), 0.95, "tails"),
    "the lowest 1% cut off": (shaped(stats.truncnorm(-2.326, np.inf)), 0.95, "tails"),
    "right marginals, no correlation": (shuffled, 0.95, "correlation"),
    "right marginals, t(5) copula": (student_copula, 0.95, "dependence"),
}


def usual_rules(draws, reference):
    """Tell which of ``RULES`` flag the draws of the mean."""
    values, exact = draws["mu"], reference.marginal("mu")
    flat = values.reshape(-1, DIM)
    ranked = np.sort(exact.cdf(flat), axis=0)
    gap = np.abs(ranked - (np.arange(len(flat))[:, None] + 0.5) / len(flat)).max() + 0.5 / len(flat)
    error = np.abs(flat.mean(axis=0) - exact.mean())
    mcse = array_stats.mcse(values, chain_axis=0, draw_axis=1, method="mean")
    return (
        special.kolmogorov(gap * np.sqrt(len(flat))) < ALPHA / DIM,
        np.any(error > 3 * mcse),
        max((error / exact.std()).max(), np.abs(flat.std(axis=0) / exact.std() - 1).max()) > 0.1,
    )


def tally(case, runs, rng):
    counts = Counter()
    for _ in range(runs):
        draws, reference = case(rng)
        verdict = pe.validate(draws, reference, ALPHA)
        counts[verdict.status] += 1
        counts.update({finding.aspect for finding in verdict.findings})
        counts.update(np.array(RULES)[list(usual_rules(draws, reference))])
    return counts


def show(name, runs, counts, fourth, target, met):
    shares = [counts["disagree"] / runs, fourth, *(counts[rule] / runs for rule in RULES)]
    cells = "".join(f"{share:>13.1%}" for share in shares)
    print(f"{name:<32}{runs:>6}{cells}  {target}: {'met' if met else 'MISSED'}", flush=True)


def header(title, fourth):
    print(f"\n{title:<32}{'runs':>6}" + "".join(f"{n:>13}" for n in ("disagree", fourth, *RULES)))


def right_draws(runs, streams):
    header("Right draws", "inconclusive")
    for name, case in (RIGHT | NUTS).items():
        count = runs // 10 if name in NUTS else runs
        counts = tally(case, count, next(streams))
        most = stats.binom.ppf(0.99, count, ALPHA)
        target = f"at most 1% ({most / count:.1%} with binomial error)"
        show(
            name, count, counts, counts["inconclusive"] / count, target, counts["disagree"] <= most
        )


def wrong_draws(runs, streams):
    header("Wrong draws", "named right")
    for name, (case, least, aspect) in WRONG.items():
        counts = tally(case, runs, next(streams))
        named = counts[aspect] / max(counts["disagree"], 1)
        show(name, runs, counts, named, f"at least {least:.0%}", counts["disagree"] >= least * runs)


def confirmed(runs, streams):
    """Count right samplers that end in anything but "agree". Slow ones need the longer runs."""
    print("\nRight draws that fail after confirmation, where the target is under 1 in 1,000")
    for lag_one in (0.3, 0.9):

        def run(draws, seed, lag_one=lag_one):
            return {"mu": autoregressive(np.random.default_rng(seed), lag_one, draws)}

        judge = partial(confirm, run, ExactBasis(STANDARD))
        verdicts = [
            judge(seed=int(seed))[1].verdict for seed in next(streams).integers(2**62, size=runs)
        ]
        failed = sum(verdict.status != "agree" for verdict in verdicts)
        rerun = sum(verdict.diagnostics["draws"] > DRAWS for verdict in verdicts)
        met = failed <= stats.binom.ppf(0.99, runs, 0.001)
        print(
            f"lag-1 autocorrelation {lag_one}: {failed} of {runs} failed, and {rerun} were run "
            f"again: {'met' if met else 'MISSED'}"
        )


def main():
    parts = {"right": right_draws, "wrong": wrong_draws, "confirmed": confirmed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="for each case; a tenth for NUTS")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for index, (name, part) in enumerate(parts.items()):
        if options.only in (None, name):
            part(options.runs, iter(np.random.default_rng([options.seed, index]).spawn(20)))


if __name__ == "__main__":
    main()
