"""The report of ``estimate``, as one call from Python."""

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..conjugate.storage import Saved, load
from ..files import require_writable, to_json
from ..io.tables.options import ReadOptions
from ..reporting.estimate.page import estimate_page
from ..reporting.output import result_document, write_output
from ..validation import as_vector
from ..workflows.estimate.files import extra_files, require_free
from ..workflows.estimate.priors import PriorChoice
from ..workflows.estimate.run import Sampling, estimate

Numbers = float | Sequence[float] | None


def report(
    data: Any,
    out: str | os.PathLike[str] = "report",
    *,
    prior: Saved | str | os.PathLike[str] | None = None,
    columns: Sequence[str] | None = None,
    family: Literal["gaussian", "categorical", "poisson"] | None = None,
    by: str | Sequence[str] | None = None,
    rope: float | None = None,
    target: str | None = None,
    formula: str | None = None,
    predict: Any = None,
    prior_mean: Numbers = None,
    prior_sd: Numbers = None,
    noise_sd: Numbers = None,
    save: str | os.PathLike[str] | None = None,
    no_sample: bool = False,
    sampler: Literal["nutpie", "pymc"] | None = "nutpie",
    scheduler: str | None = None,
    seed: int = 0,
    **reading: Any,
) -> dict[str, Any]:
    """Do what ``ppl-estimation estimate`` does, with the same options, and write the same files.

    Parameters
    ----------
    data : data frame, array, path, or list of paths
    out : path
        The folder for ``report.html``, ``result.json``, ``draws.nc`` and ``predictions.csv``.
    prior : one of the conjugate families, {group: family}, or the path of a saved one, optional
        By default, the noninformative one.
    columns : sequence of str, optional
        By default, those that the prior names, or else every numeric column.
    family : {"gaussian", "categorical", "poisson"}, optional
        By default that of the prior, or else Gaussian.
    by : str or sequence of str, optional
        Fit and compare the groups that these columns make.
    rope : float, optional
        Also give the probability that each difference is within this distance of zero.
    target : str, optional
        Regress this column on the others, with an intercept.
    formula : str, optional
        A regression such as ``"len ~ supp * dose"``, in place of ``target`` and ``columns``.
    predict : data frame or path, optional
        Write these rows to ``predictions.csv``, each with its predictive mean and interval.
    prior_mean, prior_sd, noise_sd : float or sequence of float, optional
        A prior for the means or the rate, and the known sd of a row.
    save : path, optional
        Save the posterior, for ``load`` or as a later ``prior``.
    no_sample : bool
        Give the exact posterior alone.
    sampler : {"nutpie", "pymc", None}
        None is the same as ``no_sample``.
    scheduler : str, optional
        The address of a Dask cluster to read the files on.
    seed : int
    **reading
        How to read a file, such as ``sheet``, ``delimiter`` or ``missing``.

    Returns
    -------
    dict
        The content of ``result.json``.
    """
    if unknown := reading.keys() - {field.name for field in dataclasses.fields(ReadOptions)}:
        raise TypeError(f"report() got an unexpected keyword argument {min(unknown)!r}")
    if (missing := reading.get("missing")) is not None:
        reading["missing"] = tuple(map(str, np.atleast_1d(np.array(missing, dtype=object))))
    out, save = Path(out), None if save is None else Path(save)
    require_writable(out / "report.html")
    require_free(out, save, data, predict)
    numbers = {"prior_mean": prior_mean, "prior_sd": prior_sd, "noise_sd": noise_sd}
    mean, sd, noise = (x if x is None else as_vector(x, k).tolist() for k, x in numbers.items())
    given = load(prior) if isinstance(prior, str | os.PathLike) else prior
    result = estimate(
        data,
        prior=PriorChoice(given, mean, sd, noise, family),
        columns=[columns] if isinstance(columns, str) else columns,
        by=by,
        target=target,
        formula=formula,
        rope=rope,
        predict=predict,
        sampling=None if no_sample or sampler is None else Sampling(sampler=sampler),
        seed=seed,
        reading=ReadOptions(**{name: x for name, x in reading.items() if x is not None}),
        scheduler=scheduler,
    )
    write_output(out, result, estimate_page(result), extra_files(result, out, save))
    return json.loads(to_json(result_document(result)))
