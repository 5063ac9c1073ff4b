"""Rank models of the same data by leave-one-out prediction, and by their evidence.

References
----------
Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using leave-one-out
cross-validation and WAIC. Statistics and Computing 27, 1413-1432.
"""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr
from arviz_stats import loo
from scipy import special

from ..aliases import Array
from ..checking.examination import Examination, examine
from ..checking.model_summary import for_arviz, optional
from ..checking.posterior_sample import Origin, PosteriorSample, posterior_sample
from ..errors import InputError, NoExactPosterior
from ..progress import announce
from ..pymc_backend.model import read_model
from ..targets.model import Chains, Model
from ..validation import as_count
from ..verdict.draws import flattened
from ..verdict.mcse import autocorrelation_time
from ..verdict.record import Verdict, details
from ..verdict.run import Criteria

GOOD_K = 0.7
"""Above this Pareto shape, an observation's leave-one-out estimate cannot be trusted."""

MOST_OBSERVATIONS = 20_000
"""With 4,000 draws, one model's log likelihoods then take 640 MB."""
_CHUNK = 500
"""Observations smoothed in one call. At 4,000 draws, each of ArviZ's copies takes 16 MB."""

Data = Mapping[str, np.ndarray]


class LooScore(NamedTuple):
    """Each observation's log predictive density when left out, and its Pareto shape."""

    pointwise: Array
    shapes: Array
    parameters: float

    @property
    def unreliable(self) -> int:
        return int((~(self.shapes <= GOOD_K)).sum())


@dataclass(frozen=True)
class ScoredModel:
    """One model. It has no ``score`` if the data are a single observation."""

    name: Any
    text: str
    origin: Origin
    verdict: Verdict | None
    score: LooScore | None
    log_evidence: float | None


@dataclass(frozen=True)
class CompareResult:
    """The models, best first. ``draws`` are of the best."""

    candidates: list[ScoredModel]
    seed: int | None
    draws: xr.DataTree | None = field(default=None, repr=False)
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def ranking(cls, candidates: list[ScoredModel], seed: int | None) -> Self:
        """Sort by prediction, or by evidence where nothing can be left out."""
        keys: list[Any] = [
            c.score.pointwise.sum() if c.score else c.log_evidence for c in candidates
        ]
        if None in keys:
            raise InputError(
                "the data are a single observation, so none can be left out, and "
                f"{candidates[keys.index(None)].name} has no exact evidence under a proper prior"
            )
        return cls([candidates[at] for at in np.argsort(np.negative(keys), kind="stable")], seed)

    @property
    def status(self) -> str:
        """The worst verdict on draws that a score rests on, or else "done"."""
        origins = {each.origin for each in self.candidates}
        return next((each for each in ("disagree", "inconclusive") if each in origins), "done")

    @property
    def warnings(self) -> list[str]:
        """Every reason not to trust a score."""
        found = []
        for each in self.candidates:
            if each.origin in ("disagree", "inconclusive"):
                found.append(
                    f'The draws of {each.name} get "{each.origin}", so its score may be wrong. '
                    "Run check on it to see why."
                )
            if each.score and (count := each.score.unreliable):
                found.append(
                    f"In {each.name}, Pareto k̂ is above {GOOD_K} for {count:,} of "
                    f"{len(each.score.shapes):,} observations, so its score is unreliable, and "
                    "probably too high. Such observations sway the fit too much to be left out by "
                    "reweighting."
                )
        return found

    def rows(self) -> list[dict[str, Any]]:
        """Return the figures of each model. None marks one that does not exist."""
        evidences: list[Any] = [each.log_evidence for each in self.candidates]
        chances = [None] * len(evidences)
        if None not in evidences:
            chances = special.softmax(evidences).tolist()
        best, rows = self.candidates[0].score, []
        for each, chance in zip(self.candidates, chances, strict=True):
            names = ("elpd", "se", "elpd_diff", "dse", "p", "pareto_k", "unreliable")
            figures: tuple[Any, ...] = (None,) * len(names)
            if best and (own := each.score):
                sums = (*_total(own.pointwise), *_total(own.pointwise - best.pointwise))
                figures = (*sums, own.parameters, float(own.shapes.max()), own.unreliable)
            rows.append(
                {"name": each.name, **dict(zip(names, figures, strict=True))}
                | {"log_evidence": each.log_evidence, "probability": chance}
                | {"posterior_from": each.origin}
            )
        return rows

    def to_dict(self) -> dict[str, Any]:
        """Return what ``result.json`` holds."""
        verdicts = [each.verdict for each in self.candidates]
        models = [
            row | {"verdict": None if verdict is None else verdict.to_dict()}
            for row, verdict in zip(self.rows(), verdicts, strict=True)
        ]
        more = {"seed": self.seed, "warnings": self.warnings, "left_out": self.left_out}
        return {"models": models, **more}


def _total(pointwise: Array) -> tuple[float, float]:
    """Return a sum over the observations, and its standard error."""
    return float(pointwise.sum()), float(np.sqrt(len(pointwise) * pointwise.var()))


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
    orders, rng = _matched(data), np.random.default_rng(seed)
    _require_same_terms({name: _terms(name, parts[name], orders[name]) for name in parts})
    candidates, samples = [], {}
    for name in models:
        announce(f"Fitting {name}")
        with _naming(name):
            found = _examined(parts[name], seed)
            samples[name] = sample = posterior_sample(found, parts[name].variables, rng)
            score = _score(sample, parts[name], orders[name])
        is_normalised = not parts[name].structure.restricted
        evidence = found.exact.log_evidence if found.exact and is_normalised else None
        text = ""
        with optional("text", {}):
            text = parts[name].text()
        verdict = found.of_draws.verdict if found.of_draws else None
        candidates.append(ScoredModel(name, text, sample.origin, verdict, score, evidence))
    result = CompareResult.ranking(candidates, seed)
    if with_draws:
        best = result.candidates[0].name
        tree = parts[best].labelled(Chains(samples[best].arrays, {}))
        tree = xr.DataTree.from_dict({"posterior": tree["posterior"].to_dataset()})
        left_out: dict[str, str] = {}
        tree = for_arviz(tree, parts[best], rng, left_out)
        result = replace(result, draws=tree, left_out=left_out)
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


def _score(sample: PosteriorSample, model: Model, order: list[str]) -> LooScore | None:
    """Run Pareto-smoothed importance sampling (PSIS-LOO), unless there is only one observation."""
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
    return LooScore(pointwise, shapes, effective)


def _matched(data: Mapping[str, Data]) -> dict[str, list[str]]:
    """Put each model's observed variables in the order in which they hold the first's data."""
    (first, standard), *others = data.items()
    orders = {first: list(standard)}
    for name, own in others:
        orders[name] = list(standard if own.keys() == standard.keys() else own)
        ours, theirs = (_values(data[each], orders[each]) for each in (first, name))
        start = f"{first} and {name} are not models of the same data"
        if ours.shape != theirs.shape:
            raise InputError(
                f"{start}: they observe {ours.shape[1]:,} and {theirs.shape[1]:,} values"
            )
        if not np.array_equal(ours[0], theirs[0]):
            if np.array_equal(np.sort(ours[0]), np.sort(theirs[0])):
                raise InputError(f"{start}: the values are in another order; give both the same")
            at = int(np.argmax(ours[0] != theirs[0]))
            raise InputError(
                f"{start}: value {at:,} is {ours[0, at]} in one and {theirs[0, at]} in the other. "
                "For a model of transformed data, observe the data themselves, as with "
                "pm.LogNormal in place of a Normal for their logs"
            )
        if not np.array_equal(ours[1], theirs[1]):
            raise InputError(
                f"of {first} and {name}, one gives the data a probability and the other a density, "
                "and these cannot be compared; make both discrete or both continuous"
            )
    return orders


def _values(data: Data, order: list[str]) -> np.ndarray:
    """Return all the values, over a row that marks those of a discrete distribution."""
    arrays = [data[name].ravel() for name in order]
    return np.hstack([[each, np.full(each.size, each.dtype.kind in "biu")] for each in arrays])
