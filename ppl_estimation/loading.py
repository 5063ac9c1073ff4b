"""Opening a saved file, of whichever kind it is."""

from typing import TYPE_CHECKING, Any

from .conjugate import storage as posteriors
from .saving import CLASSIFIER, POSTERIOR, Document, PathLike, Provenance, read_saved, restoring

if TYPE_CHECKING:
    from .estimators.base_classifier import BaseClassifier


def load(path: PathLike) -> Any:
    """Read what ``save`` or ``--save`` wrote. It is equal to what was saved, and can learn more.

    Returns
    -------
    A classifier, a posterior of the family that was saved, or ``{label: posterior}`` if it was
    saved by group.

    Raises
    ------
    InputError
        If the file is missing or damaged, or is in a newer format.

    Warns
    -----
    EstimationWarning
        If the file is valid, but its checksum shows that it has changed since it was saved.
    """
    document = read_saved(path, POSTERIOR, CLASSIFIER)
    if document["format"] == POSTERIOR:
        return posteriors.restore(path, document)
    return _classifier(path, document)[0]


def load_classifier(path: PathLike) -> "tuple[BaseClassifier, Provenance]":
    """Return a saved classifier, and how its table was read."""
    return _classifier(path, read_saved(path, CLASSIFIER))


def _classifier(path: PathLike, document: Document) -> "tuple[BaseClassifier, Provenance]":
    # Imported here, so that opening a posterior does not import scikit-learn.
    from .columns.reading import Reading
    from .estimators.base_classifier import restored_classifier
    from .estimators.classifier import GaussianClassifier
    from .estimators.gibbs import GibbsClassifier
    from .estimators.storage import SavedGaussian, SavedGibbs

    with restoring(path, document, SavedGaussian | SavedGibbs) as (saved, provenance):
        Reading.restored(provenance.reading)
        kind = GibbsClassifier if isinstance(saved, SavedGibbs) else GaussianClassifier
        return restored_classifier(kind, saved, provenance), provenance
