"""Exact posteriors of generated models, against brute force.

Hypothesis draws the problems, and each is written in up to four forms that must agree. Each form
counts as one model. A problem that brute force cannot settle is left out, and counted. Ctrl-C
reports on the models so far.
"""

import argparse
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import zip_longest

from _generated.models import KINDS, draw
from _generated.reference import TOLERANCE, error_of
from _targets import header, report

import ppl_estimation as pe


def outcomes(seed, count):
    """Yield each model's kind, its outcome, its error and a description, from the kinds in turn."""
    for row in zip_longest(*(draw(kind, count, seed) for kind in KINDS)):
        for kind, case in zip(KINDS, row, strict=True):
            if case is None:
                continue
            truth = case.truth()
            if not truth.error < TOLERANCE / 10:
                yield kind, "unsettled", 0, case.recipe
                continue
            for form, build in case.forms.items():
                try:
                    error = error_of(build, truth)
                except pe.NoExactPosterior as refusal:
                    yield kind, "refused", 0, f"{form} {case}: {refusal}"
                else:
                    outcome = "right" if error < TOLERANCE else "wrong"
                    yield kind, outcome, error, f"{form} {case}: error {error:.1g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="describe every model")
    options = parser.parse_args()
    counts, total, largest = defaultdict(Counter), Counter(), 0.0
    with suppress(KeyboardInterrupt):
        for kind, outcome, error, text in outcomes(options.seed, max(5, options.models // 12)):
            counts[kind][outcome] += 1
            total[outcome] += 1
            largest = max(largest, error)
            if options.verbose or outcome == "wrong":
                print(f"{outcome} at {time.process_time():.1f} s: {text}", flush=True)
            if (models := total.total() - total["unsettled"]) >= options.models:
                break
    header()
    report(f"No wrong answer in {models:,} models", total["wrong"], not total["wrong"])
    report("Share refused", f"{total['refused'] / models:.1%}")
    report("Largest error", f"{largest:.0e}")
    report("Problems that brute force could not settle", total["unsettled"])
    for kind, each in counts.items():
        report(kind, ", ".join(f"{each[name]} {name}" for name in ("right", "refused", "wrong")))
    report("Processor time", f"{time.process_time():.0f} s")


if __name__ == "__main__":
    main()
