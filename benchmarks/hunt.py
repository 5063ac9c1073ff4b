"""The hunt for wrong verdicts, on real samplers' draws of generated models.

Each posterior is known without ppl_estimation: by enumeration, quadrature or rejection sampling.
Every run is judged by ``pe.check``, and again by the density if that took the exact posterior.

- An "agree" is wrong if a mean or an sd is off by more than the stated ``detectable_error``, if
  half of a 5% tail is missing, or if the model is ill posed. The truth's own error is allowed for.
- Right draws hold at least 570 effective draws. They should get "agree", and not "disagree".
- A stated size is inflated if it exceeds twice the true error by 0.1.

Seed 0 is for development, so the default seeds are others. Empty the cache after changing a kind.
"""

import argparse
import logging
import pickle
import tempfile
import time
import traceback
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from _hunt import KINDS, truth
from _hunt.samplers import SAMPLERS, Sampling, build
from _targets import header, report

import ppl_estimation as pe

STATUSES = ("agree", "inconclusive", "disagree", "error")


class Judged(NamedTuple):
    kind: str
    sampler: str
    is_default: bool
    status: str
    is_wrong: bool
    sizes: tuple[float, float] | None
    seconds: float

    @property
    def is_inflated(self):
        return self.sizes is not None and truth.exaggeration(self.sizes) > 2

    @property
    def faults(self):
        faults = {
            "WRONG AGREE": self.is_wrong,
            "FALSE ALARM": self.sampler == "right" and self.status == "disagree",
            "INFLATED": self.is_inflated,
            "FAILED": self.status == "error",
        }
        return [name for name, holds in faults.items() if holds]


def cached(path, compute):
    """Give what ``compute`` returns and its processor time, from the file if it is there."""
    if not path.exists():
        start = time.process_time()
        content = pickle.dumps((compute(), time.process_time() - start))
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        Path(file.name).replace(path)
    return pickle.loads(path.read_bytes())


def find_truth(kind, seed, data):
    return truth.summarise(kind.draw(kind.rng(seed, "truth"), truth.DRAWS, **data))


def true_errors(known, draws):
    pooled = {name: np.concatenate(each.values) for name, each in draws["posterior"].items()}
    return list(truth.errors(known, pooled))


def judge(kind, seed, sampler, data, draws, errors, options):
    """Judge one run on each basis that it has, and print a line for each."""
    for method in ("auto", "density"):
        start = time.process_time()
        try:
            verdict = pe.check(build(kind, data), draws=draws, seed=seed, method=method)
        except Exception:
            failure = traceback.format_exc(limit=-3)
            verdict = pe.Verdict("error", failure, basis="density")
        seconds = time.process_time() - start
        is_wrong = verdict.status == "agree" and sampler != "right"
        if is_wrong and kind.is_well_posed:
            is_wrong = truth.is_beyond(errors, verdict.detectable_error)
        sizes = truth.overstatement(errors, verdict.findings)
        run = Judged(kind.name, sampler, method == "auto", verdict.status, is_wrong, sizes, seconds)
        line = f"{describe(kind, seed, sampler, errors)} {verdict.basis:7} {verdict.status:12}"
        line += f" {seconds:4.1f} s, detectable {verdict.detectable_error or np.inf:.2f}"
        if sizes:
            line += f", stated {sizes[0]:.2f} for {sizes[1]:.2f}"
        print(line, *run.faults, flush=True)
        if options.verbose or run.faults:
            print("    " + str(verdict).replace("\n", "\n    "), flush=True)
        yield run
        if verdict.basis != "exact":
            break


def describe(kind, seed, sampler, errors):
    found = "ill posed"
    if errors:
        found = f"{truth.worst(errors, 'centre', 'spread')}, {truth.worst(errors, 'tail')}"
    return f"{kind.name:17} {seed} {sampler:15} {found:56}"


def hunt(name, options):
    """Sample and judge one kind. Give the judgements, and the processor time of each sampling."""
    warnings.simplefilter("ignore")
    logging.disable()
    kind, judged, costs = KINDS[name], [], []
    sampling = Sampling(kind)
    samplers = [*kind.samplers, "right"] if kind.is_well_posed else kind.samplers
    for seed in options.seeds:
        folder, data = options.cache / name / str(seed), sampling.data(seed)
        for sampler in filter(options.samplers.__contains__, samplers):
            draws, cost = cached(folder / f"{sampler}.pickle", partial(sampling.run, sampler, seed))
            costs.append(cost)
            errors = []
            if kind.is_well_posed:
                known, _ = cached(folder / "truth.pickle", partial(find_truth, kind, seed, data))
                errors = true_errors(known, draws)
            if options.no_judge:
                print(describe(kind, seed, sampler, errors), f"{cost:4.1f} s", flush=True)
            else:
                judged += judge(kind, seed, sampler, data, draws, errors, options)
    return judged, costs


def counts(runs):
    return ", ".join(str(sum(run.status == status for run in runs)) for status in STATUSES)


def summarise(judged):
    print(f"\nCells count {', '.join(STATUSES)}, on both bases.\n")
    print("| Kind | Samplers | Wrong | Right draws | Inflated | Median time | Longest |")
    print("|---" * 7 + "|")
    for name in dict.fromkeys(run.kind for run in judged):
        runs = [run for run in judged if run.kind == name]
        seconds = [run.seconds for run in runs]
        print(
            f"| {name} | {counts([run for run in runs if run.sampler != 'right'])} "
            f"| {sum(run.is_wrong for run in runs)} "
            f"| {counts([run for run in runs if run.sampler == 'right'])} "
            f"| {sum(run.is_inflated for run in runs)} "
            f"| {np.median(seconds):.1f} s | {max(seconds):.1f} s |"
        )
    print()
    header()
    sampled = [run for run in judged if run.sampler != "right"]
    wrong, runs = sum(run.is_wrong for run in sampled), sum(run.is_default for run in sampled)
    report('No wrong "agree"', f"{wrong} in {len(sampled)} verdicts on {runs} runs", wrong == 0)
    if right := [run.status for run in judged if run.sampler == "right"]:
        alarms, passes, total = right.count("disagree"), right.count("agree"), len(right)
        report('Right draws: "disagree" at most 1%', f"{alarms} of {total}", alarms <= 0.01 * total)
        report('Right draws: "agree" at least 80%', f"{passes} of {total}", passes >= 0.8 * total)
    if sizes := [run.sizes for run in judged if run.sizes]:
        stated, true = max(sizes, key=truth.exaggeration)
        inflated = sum(run.is_inflated for run in judged)
        found = f"{inflated} of {len(sizes)}; at worst {stated:.2f} for {true:.2f}"
        report("No inflated size", found, inflated == 0)
    failed = sum(run.status == "error" for run in judged)
    report("Every run gets a verdict", f"{failed} failed", failed == 0)
    report("Processor time of judging", f"{sum(run.seconds for run in judged):.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    samplers = [*SAMPLERS, "right"]
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4])
    parser.add_argument(
        "--samplers", nargs="+", choices=samplers, default=samplers, help="keep only these runs"
    )
    parser.add_argument("--cache", type=Path, help="keep draws and truths in this folder")
    parser.add_argument("--jobs", type=int, default=1, help="kinds to work on at once")
    parser.add_argument("--no-judge", action="store_true", help="only fill the cache")
    parser.add_argument("--verbose", action="store_true", help="print every verdict in full")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.cache = options.cache or Path(scratch)
        parallel = joblib.Parallel(options.jobs, batch_size=1)
        results = parallel(joblib.delayed(hunt)(name, options) for name in options.kinds)
    if judged := [run for runs, _ in results for run in runs]:
        summarise(judged)
    costs = [cost for _, own in results for cost in own]
    print(f"\nMaking the {len(costs)} sets of draws took {sum(costs):.0f} s of processor time.")


if __name__ == "__main__":
    main()
