"""Whether every mean and sd is within what the user can live with."""

import numpy as np
from scipy import stats

from .basis import Tests
from .mcse import POWER, Batches
from .moments import Discrepancy, Reference
from .ranks import times_of
from .run import Criteria, Run
from .wording import in_sd, seriousness, some_of


def within_tolerance(run: Run, reference: Reference, criteria: Criteria) -> Tests:
    """Show that one error is beyond the tolerance, or that all are within it, or neither.

    The first is corrected for the number of errors. The second needs no correction, since every
    one of its tests must succeed.

    References
    ----------
    Berger and Hsu (1996). Bioequivalence trials, intersection-union tests and equivalence
    confidence sets. Statistical Science 11, 283–319.
    """
    alpha, tolerance, count = criteria.alpha, criteria.tolerance, len(run.labels)
    assert tolerance is not None
    found, times = Discrepancy(run.values, run.labels, reference), times_of(run.values)
    chains, length, _ = run.values.shape
    student = stats.t(Batches.plan(chains, length, times.max()).count - 1)
    sizes = np.abs([found.shift, found.stretch])
    errors = np.maximum([found.shift_error, found.stretch_error], 1e-12)
    p_values = np.minimum(student.sf((sizes - tolerance) / errors) * sizes.size, 1)
    findings = [
        (found.of_spread if kind else found.of_centre)(column, p_values[kind, column])
        for kind, column in np.argwhere(p_values < alpha)
    ]
    bounds = sizes + student.isf(alpha) * errors
    kind, column = np.unravel_index(bounds.argmax(), bounds.shape)
    error = (
        f"the {('centre', 'spread')[kind]} of {run.labels[column]}, which is off by "
        f"{sizes[kind, column]:.2f} ± {in_sd(errors.item(kind, column))} posterior sd"
    )
    doubts, notes = list(reference.doubts), []
    if doubts:
        findings = []
    elif bounds.max() <= tolerance:
        notes.append(f"The largest error may be in {error}. Tails and dependence were not judged.")
    elif not findings:
        doubts.append(
            f"The tolerance of {tolerance:g} is too close to call for {error}. "
            "A larger sample may settle it."
        )
    if not doubts and (heavy := np.flatnonzero(reference.heavy_tailed)).size:
        names = some_of([run.labels[at] for at in heavy])
        notes.append(f"The tails of {names} are heavy, so medians and 68% ranges were compared.")
    margin = student.isf(alpha / (2 * count)) + student.ppf(POWER)
    return Tests(
        p_value=1.0 if reference.doubts else float(p_values.min()),
        findings=sorted(findings, key=seriousness, reverse=True),
        labels=run.labels,
        times=times,
        detectable=tolerance + margin * errors.max(axis=0),
        scales=found.true.spread,
        doubts=doubts,
        notes=notes,
        figures={"tolerance": tolerance, "largest_error": float(sizes.max())},
        reference=reference,
    )
