"""Opening a saved file, of whichever kind it is."""

import os
from typing import TYPE_CHECKING, Any

from .conjugate import storage as posteriors
from .conjugate.family import FORMAT as POSTERIOR
from .errors import InputError
from .files import read_saved, restoring

if TYPE_CHECKING:
    from .estimators.base_classifier import BaseClassifier

_Path = str | os.PathLike[str]


def load(path: _Path) -> Any:
    """Read what ``save`` or ``--save`` wrote. It is equal to what was saved, and can learn more.

    Returns
    -------
    A classifier, a posterior of the family that was saved, or ``{label: posterior}`` if it was
    saved by group.

    Raises
    ------
    InputError
        If the file is missing or damaged, or is in a newer format.
    """
    kind = "posterior or classifier"
    content = read_saved(path, kind)
    if content["format"] == POSTERIOR:
        return posteriors.load(path)
    return _restore(path, content, kind)


def load_classifier(path: _Path) -> "tuple[BaseClassifier, dict[str, Any]]":
    """Return a saved classifier, and all that its file holds."""
    content = read_saved(path, "classifier")
    if content["format"] == POSTERIOR:
        raise InputError(f"{path} is a saved posterior; a classifier comes from classify --save")
    return _restore(path, content, "classifier"), content


def _restore(path: _Path, content: dict[str, Any], kind: str) -> "BaseClassifier":
    # Imported here, so that opening a posterior does not import scikit-learn.
    from .estimators.storage import FORMAT, FORMAT_VERSION, from_document

    if content["format"] != FORMAT:
        raise InputError(f"{path} is not a saved {kind}")
    with restoring(path, content, FORMAT_VERSION):
        return from_document(content)
