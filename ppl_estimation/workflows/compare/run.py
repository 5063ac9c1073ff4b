"""Rank models of the same data by leave-one-out prediction, and by their evidence.

References
----------
Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using leave-one-out
cross-validation and WAIC. Statistics and Computing 27, 1413-1432.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import xarray as xr
from arviz_stats import loo

from ...aliases import Array
from ...checking.examination import Examination, examine
from ...checking.model_summary import for_arviz, optional
from ...checking.posterior_sample import PosteriorSample, posterior_sample
from ...errors import InputError, NoExactPosterior
from ...progress import announce
from ...pymc_backend.model import read_model
from ...targets.model import Chains, Model
from ...validation import as_count
from ...verdict.draws import flattened
from ...verdict.mcse import autocorrelation_time
from ...verdict.record import details
from ...verdict.run import Criteria
from .record import Candidate, CompareResult, Score
from .same_data import matched

MOST_OBSERVATIONS = 20_000
"""With 4,000 draws, one model's log likelihoods then take 640 MB."""
_CHUNK = 500


def compare_models(models: Any, seed: int | None, with_draws: bool = False) -> CompareResult:
    """Score each model on its exact posterior, or else on draws that have been checked."""
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("give at least two models to compare, as {name: model}")
    seed = None if seed is None else as_count(seed, "seed", least=0)
    parts, data = {}, {}
    for name, model in models.items():
        with _naming(name):
            parts[name] = read_model(model)
            _require_comparable(parts[name])
            data[name] = parts[name].observed
    orders, rng = matched(data), np.random.default_rng(seed)
    _require_same_terms({name: _terms(name, parts[name], orders[name]) for name in parts})
    candidates, samples = [], {}
    for name in models:
        announce(f"Fitting {name}")
        with _naming(name):
            found = _examined(parts[name], seed)
            samples[name] = sample = posterior_sample(found, parts[name].variables, rng)
            score = _score(sample, parts[name], orders[name])
        is_whole = not parts[name].structure.restricted
        evidence = found.exact.log_evidence if found.exact and is_whole else None
        text = ""
        with optional("text", {}):
            text = parts[name].text()
        verdict = found.of_draws.verdict if found.of_draws else None
        candidates.append(Candidate(name, text, sample.origin, verdict, score, evidence))
    result = CompareResult.ranking(candidates, seed)
    if with_draws:
        best = result.candidates[0].name
        tree = parts[best].labelled(Chains(samples[best].arrays, {}))
        tree = xr.DataTree.from_dict({"posterior": tree["posterior"].to_dataset()})
        result.draws = for_arviz(tree, parts[best], rng, result.left_out)
    return result


@contextmanager
def _naming(name: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error


def _require_comparable(model: Model) -> None:
    for name in model.structure.potentials:
        raise InputError(
            f"the potential {name!r} could be part of the prior or of the likelihood; "
            "write it as a distribution, such as pm.CustomDist"
        )
    for broadcast in model.broadcasts():
        raise InputError(broadcast.message)


def _examined(model: Model, seed: int | None) -> Examination:
    """Solve a model exactly if that is cheap. Otherwise sample it, and judge the draws."""
    with suppress(NoExactPosterior):
        return Examination(model, seed, Criteria(), exact=model.exact(at_any_cost=False))
    found = examine(model, seed=seed, method="density")
    if found.of_draws is None or found.draws is None:
        raise InputError(" ".join([found.verdict.summary, *details(found.verdict)]))
    return found


def _terms(name: Any, model: Model, order: list[str]) -> Array:
    """Count the observed values in each term of a likelihood."""
    with _naming(name):
        counts = model.term_counts()
        if (total := sum(counts.values())) > MOST_OBSERVATIONS:
            raise InputError(f"{total:,} observations are over the limit of {MOST_OBSERVATIONS:,}")
    sizes = [model.observed[each].size / max(counts[each], 1) for each in order]
    return np.repeat(sizes, [counts[each] for each in order])


def _require_same_terms(terms: Mapping[Any, Array]) -> None:
    (first, standard), *others = terms.items()
    for name, own in others:
        if not np.array_equal(own, standard):
            raise InputError(
                f"{first} splits the data into {len(standard):,} observation(s) and {name} into "
                f"{len(own):,}, so they would leave out different things; write both likelihoods "
                "with the same rows"
            )


def _score(sample: PosteriorSample, model: Model, order: list[str]) -> Score | None:
    """Leave each observation out in turn, unless there is only one."""
    runs = next(iter(sample.arrays.values())).shape[:2]
    terms = model.pointwise_log_likelihood(flattened(sample.arrays))
    table = np.concatenate([terms.pop(name).reshape(*runs, -1) for name in order], axis=-1)
    if table.shape[-1] < 2:
        return None
    if not np.isfinite(table).all():
        raise InputError("the log likelihood is not finite at some of the draws")
    # With discrete parameters many draws may share the largest weight. Then there is no tail to
    # smooth, and the plain estimate is sound.
    count = table[..., 0].size
    is_tied = (table == table.min(axis=(0, 1))).sum(axis=(0, 1)) >= min(3 * count**0.5, count / 5)
    pointwise, shapes = np.zeros((2, table.shape[-1]))
    tied = table.reshape(count, -1)[:, is_tied]
    fitted, inverse = np.logaddexp.reduce([tied, -tied], axis=1) - np.log(count)
    pointwise[is_tied], varying = -inverse, np.flatnonzero(~is_tied)
    effective = float((fitted + inverse).sum())
    for start in range(0, len(varying), _CHUNK):
        rows = varying[start : start + _CHUNK]
        group = xr.Dataset({"y": (("chain", "draw", "row"), table[..., rows])})
        tree = xr.DataTree.from_dict({"posterior": group, "log_likelihood": group})
        # The weights' own efficiency sets the length of the tail that is smoothed.
        times = 1 if sample.origin == "exact" else autocorrelation_time(table[..., rows])
        try:
            with warnings.catch_warnings(action="ignore"):
                found = loo(tree, pointwise=True, reff=1 / max(np.median(times), 1))
        except ValueError as error:
            raise InputError(f"ArviZ cannot smooth the importance weights: {error}") from error
        pointwise[rows], shapes[rows] = found.elpd_i.values, found.pareto_k.values
        effective += float(found.p)
    return Score(pointwise, shapes, effective)
