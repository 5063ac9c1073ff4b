"""Saved posteriors: one, or one for each group."""

import os
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..files import read_saved, restoring
from ..validation import as_columns, as_finite
from .design import restored_design
from .families import FAMILIES
from .family import FORMAT, FORMAT_VERSION, Conjugate, as_row_count, saved_text
from .regression import ConjugateRegression

Saved = Conjugate | Mapping[str, Conjugate]


def dumps(saved: Saved) -> str:
    """Return the text that ``load`` reads."""
    if isinstance(saved, Conjugate):
        return saved_text(saved._document())
    return saved_text({"groups": {label: each._document() for label, each in saved.items()}})


def load(path: str | os.PathLike[str]) -> Any:
    """Read what ``save`` or ``--save`` wrote. It is equal to what was saved, and can be updated.

    Returns
    -------
    A posterior of the family that was saved, or ``{label: posterior}`` if it was saved by group.

    Raises
    ------
    InputError
        If the file is missing or damaged, or is in a newer format.
    """
    document = read_saved(path, "posterior")
    if document["format"] != FORMAT:
        raise InputError(f"{path} is not a saved posterior")
    with restoring(path, document, FORMAT_VERSION):
        if "groups" not in document:
            return _from_document(document)
        if not isinstance(groups := document["groups"], dict) or not groups:
            raise InputError("it has no groups")
        return {label: _from_document(each) for label, each in groups.items()}


def _from_document(document: dict[str, Any]) -> Conjugate:
    families = {family.__name__: family for family in FAMILIES}
    if document["family"] not in families:
        raise InputError(f"there is no family {document['family']!r}")
    posterior = families[document["family"]]._restore(**document["parameters"])
    evidence = document["log_evidence"]
    posterior = posterior._with(
        n=as_row_count(document["n"]),
        columns=as_columns(document["columns"], posterior.dim),
        log_evidence=None if evidence is None else float(as_finite(evidence, "log_evidence", ())),
    )
    if "design" in document:
        if not isinstance(posterior, ConjugateRegression) or not posterior.columns:
            raise InputError("only a regression with named columns has a design")
        posterior = posterior._with(_design=restored_design(document["design"]))
    if evidence is not None:
        posterior._require_proper()
    return posterior
