"""``check`` on 23 models from posteriordb.

- own: the verdict on ``pm.sample``'s 4 × 1,000 draws, and the processor time of each of the two,
  in a fresh process with an empty compilation cache.
- references: the verdict by the density on Stan's reference draws, and on the same with one
  scalar shifted by 0.25 sd or narrowed by 20%.
- advi: the errors that are reported for mean-field ADVI, against those that Stan's draws give.
"""

import argparse
import os
import runpy
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from _targets import REAL_MODELS, header, report

import ppl_estimation as pe


def load(name):
    return runpy.run_path(REAL_MODELS / name / "model.py")["model"]()


def stan_draws(name):
    return {
        key: each.astype(float)
        for key, each in np.load(REAL_MODELS / name / "reference.npz").items()
    }


def sample(model):
    import pymc as pm

    fit = pm.sample(chains=4, model=model, random_seed=1, progressbar=False)
    return {group: fit[group] for group in ("posterior", "sample_stats")}


def check(model, groups):
    import xarray as xr

    verdict = pe.check(model, draws=xr.DataTree.from_dict(groups), seed=1)
    return verdict.status, verdict.basis, str(verdict).splitlines()[1:2]


def timed(cache, work, name, *arguments):
    os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={cache}")
    model, start = load(name), sum(os.times()[:4])
    return work(model, *arguments), sum(os.times()[:4]) - start


def afresh(*arguments):
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
    ):
        return pool.submit(timed, cache, *arguments).result()


def own(names):
    ratios = []
    for name in names:
        groups, sampling = afresh(sample, name)
        (status, basis, reason), checking = afresh(check, name, groups)
        ratios.append(checking / sampling)
        reason = "".join(reason) * (status != "agree")
        report(name, f"{status} ({basis}), {checking:.0f} s against {sampling:.0f} s {reason}")
    report("Median time at most 1×", f"{np.median(ratios):.2f}×", np.median(ratios) <= 1)
    report("Every time at most 4×", f"{max(ratios):.2f}×", max(ratios) <= 4)


def spoilt(draws, change):
    """Change the first scalar of the last variable."""
    *_, name = draws
    values = draws[name].copy()
    series = values.reshape(*values.shape[:2], -1)[..., 0]
    series[...] = change(series)
    return draws | {name: values}


def references(names):
    changes = lambda x: x + x.std() / 4, lambda x: x - (x - x.mean()) / 5
    table = []
    for name in filter(has_reference, names):
        model, draws = load(name), stan_draws(name)
        versions = [draws, *(spoilt(draws, change) for change in changes)]
        table.append([pe.check(model, draws=each, method="density").status for each in versions])
        report(name, ", ".join(table[-1]))
    right, shifted, narrowed = np.mean(np.equal(table, ["agree", "disagree", "disagree"]), axis=0)
    report("90% of the references agree", f"{right:.0%}", right >= 0.9)
    report("All disagree once shifted", f"{shifted:.0%}", shifted == 1)
    report("All disagree once narrowed", f"{narrowed:.0%}", narrowed == 1)


def true_size(finding, ours, stan):
    """Measure what a finding reports, with Stan's draws for the posterior."""
    name, _, labels = finding.variables[0].rstrip("]").partition("[")
    series = ours[name]
    at = [
        [str(each) for each in series[dim].values].index(label.strip())
        for dim, label in zip(series.dims[2:], labels.split(","), strict=False)
    ]
    ours, stan = series.values[:, :, *at], stan[name][:, :, *at]
    if finding.aspect == "spread":
        return ours.std() / stan.std() - 1
    return (ours.mean() - stan.mean()) / stan.std()


def advi(names):
    import pymc as pm

    for name in filter(has_reference, names):
        model, stan = load(name), stan_draws(name)
        fit = pm.fit(20_000, model=model, random_seed=1, progressbar=False)
        verdict = pe.check(model, draws=fit, method="density", seed=1)
        sized = [each for each in verdict.findings if each.aspect in ("centre", "spread")]
        true = np.array([true_size(each, verdict.draws.posterior, stan) for each in sized])
        gaps = np.abs([each.size for each in sized] - true) / np.maximum(0.1, 0.2 * np.abs(true))
        measured = f"{verdict.status}; {np.sum(gaps <= 1)} of {len(gaps)} sizes are close enough"
        report(name, measured, bool((gaps <= 1).all()))
        for each, size in zip(np.compress(gaps > 1, sized), true[gaps > 1], strict=True):
            report("", f"{each.message} Stan's draws give {size:.2f}.")


def has_reference(name):
    return (REAL_MODELS / name / "reference.npz").exists()


def main():
    parts = {each.__name__: each for each in (own, references, advi)}
    everything = sorted(path.parent.name for path in REAL_MODELS.glob("*/model.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--models", nargs="+", choices=everything, default=everything)
    options = parser.parse_args()
    header()
    for part in options.parts:
        parts[part](options.models)


if __name__ == "__main__":
    main()
