"""Saved posteriors: one, or one for each group."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np

from ..errors import InputError
from ..saving import (
    POSTERIOR,
    Document,
    PathLike,
    Provenance,
    Schema,
    read_saved,
    restoring,
    saved_text,
)
from ..validation import as_columns, as_finite, as_vector
from .design import Design
from .families import FAMILIES
from .family import Conjugate, as_row_count
from .regression import ConjugateRegression

Saved = Conjugate | Mapping[str, Conjugate]

_NOT_EMPTY = msgspec.Meta(min_length=1)
_Constant = (
    bool
    | int
    | float
    | Annotated[list[Any], _NOT_EMPTY]
    | Annotated[dict[str, float], _NOT_EMPTY]
    | None
)
"""What a transform has learnt: a centre, a spline's knots, or a polynomial's recurrence."""


class _SavedDesign(Schema, frozen=True):
    formula: str | None
    predictors: tuple[str, ...]
    outcomes: Annotated[tuple[str, ...], _NOT_EMPTY]
    levels: dict[str, tuple[str | bool | int | float, ...]]
    state: dict[str, dict[str, _Constant]]
    adds_intercept: bool


class SavedPosterior(Schema, frozen=True):
    """One posterior, as ``Conjugate._document`` gives it. Its family checks the parameters."""

    family: str
    parameters: dict[str, float | list[Any] | None]
    n: float
    columns: tuple[str, ...] | None
    log_evidence: float | None
    design: _SavedDesign | msgspec.UnsetType = msgspec.UNSET


class _SavedGroups(Schema, frozen=True):
    groups: Annotated[dict[str, SavedPosterior], _NOT_EMPTY]


def dumps(saved: Saved) -> str:
    """Return the text that ``load`` reads."""
    if isinstance(saved, Conjugate):
        content = saved._document()
    else:
        content = {"groups": {label: each._document() for label, each in saved.items()}}
    return saved_text(POSTERIOR, content, provenance_of(saved))


def load(path: PathLike) -> Saved:
    """Read a saved posterior, or ``{label: posterior}`` if it was saved by group."""
    return restore(path, read_saved(path, POSTERIOR))


def restore(path: PathLike, document: Document) -> Saved:
    """Build what the parsed file at ``path`` holds."""
    schema = _SavedGroups if "groups" in document else SavedPosterior
    with restoring(path, document, schema) as (content, provenance):
        if provenance.reading:
            from ..columns.reading import Reading

            Reading.restored(provenance.reading)
        if isinstance(content, SavedPosterior):
            return with_provenance(restored_posterior(content), provenance)
        groups = {label: restored_posterior(each) for label, each in content.groups.items()}
        return with_provenance(groups, provenance)


def provenance_of(saved: Saved | None) -> Provenance:
    """Return how the tables behind a posterior, or behind any of the groups, were read."""
    posteriors = saved.values() if isinstance(saved, Mapping) else [saved] if saved else []
    # The groups of one file share one record.
    records = {id(each._provenance): each._provenance for each in posteriors}.values()
    reading = {name: value for each in records for name, value in each.reading.items()}
    batches = {msgspec.json.encode(batch): batch for each in records for batch in each.batches}
    return Provenance(reading, tuple(batches.values()))


def with_provenance(saved: Saved, provenance: Provenance) -> Saved:
    """Return an equal posterior, or groups of them, as if loaded from a file with this history."""
    history = {"_provenance": provenance, "_saved_batches": provenance.batches}
    if isinstance(saved, Conjugate):
        return saved._with(**history)
    return {label: each._with(**history) for label, each in saved.items()}


def restored_posterior(saved: SavedPosterior) -> Conjugate:
    """Build a member of a family, and refuse values that none could have."""
    families = {family.__name__: family for family in FAMILIES}
    if saved.family not in families:
        raise InputError(f"there is no family {saved.family!r}")
    posterior = families[saved.family]._restore(**saved.parameters)
    state = posterior._state()
    for name, value in saved.parameters.items():
        if name not in state or np.array(value).ndim != np.ndim(state[name]):
            raise InputError(f"a {saved.family} has no parameter {name!r} of this shape")
    evidence = saved.log_evidence
    posterior = posterior._with(
        n=as_row_count(saved.n),
        columns=as_columns(saved.columns, posterior.dim),
        log_evidence=None if evidence is None else float(as_finite(evidence, "log_evidence", ())),
    )
    if isinstance(saved.design, _SavedDesign):
        if not isinstance(posterior, ConjugateRegression) or not posterior.columns:
            raise InputError("only a regression with named columns has a design")
        posterior = posterior._with(_design=_restored_design(saved.design))
    if evidence is not None:
        posterior._require_proper()
    return posterior


def _restored_design(saved: _SavedDesign) -> Design:
    """Check the values of a design. Nothing in it is parsed or run."""
    for name, levels in saved.levels.items():
        if len({isinstance(each, str) for each in levels}) != 1 or len({*levels}) < len(levels):
            raise InputError(f"the levels of {name!r} must be distinct labels, or numbers")
        if not isinstance(levels[0], str):
            as_finite(np.array(levels), f"the levels of {name!r}")
    for text, state in saved.state.items():
        if "knots" in state and len(as_vector(np.array(state["knots"]), "knots")) < 2:
            raise InputError(f"{text} has too few knots")
    for names in filter(None, [saved.predictors, saved.outcomes]):
        as_columns(names, len(names))
    return Design(**msgspec.structs.asdict(saved))
