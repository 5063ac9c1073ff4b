"""The report of ``estimate``, as one call from Python."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from ..conjugate.storage import Saved
from ..files import require_writable, to_json
from ..reporting.estimate.page import estimate_page
from ..reporting.output import result_document, write_output
from ..workflows.estimate.priors import PriorChoice
from ..workflows.estimate.run import Sampling, estimate


def report(
    data: Any,
    out: str | os.PathLike[str] = "report",
    *,
    prior: Saved | None = None,
    columns: Sequence[str] | None = None,
    by: str | None = None,
    target: str | None = None,
    sampler: Literal["nutpie", "pymc"] | None = "nutpie",
    seed: int = 0,
) -> dict[str, Any]:
    """Do what ``ppl-estimation estimate`` does, and write the same three files.

    Parameters
    ----------
    data : data frame, array, path, or list of paths
    out : path
        The folder for ``report.html``, ``result.json`` and ``draws.nc``.
    prior : one of the conjugate families, or {group: family}, optional
        By default, the noninformative one.
    columns : sequence of str, optional
        By default, those that the prior names, or else every numeric column.
    by : str, optional
        Fit each value of this column apart.
    target : str, optional
        Regress this column on the others, with an intercept.
    sampler : {"nutpie", "pymc", None}
        None gives the exact posterior alone.
    seed : int

    Returns
    -------
    dict
        The content of ``result.json``.
    """
    require_writable(Path(out, "report.html"))
    result = estimate(
        data,
        prior=PriorChoice(prior),
        columns=[columns] if isinstance(columns, str) else columns,
        by=by,
        target=target,
        sampling=None if sampler is None else Sampling(sampler=sampler),
        seed=seed,
    )
    write_output(Path(out), result, estimate_page(result))
    return json.loads(to_json(result_document(result)))
