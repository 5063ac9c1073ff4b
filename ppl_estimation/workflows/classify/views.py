"""What the report draws of the classes: densities, decision regions and projections."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import stats

from ...aliases import Array, Index
from ...errors import InputError
from ...estimators.classifier import GaussianClassifier
from ...estimators.fisher import FisherDiscriminant
from ...estimators.gibbs import GibbsClassifier, scores_by_draw
from ...estimators.held_out import Labelled, as_frame
from ...estimators.pca import PCA
from .record import ClassifyView, Marginal, Projected, Regions, Shares

# Judgements on what a figure can show legibly, and on how finely a screen shows a curve.
MOST_CLASSES = 12
_MOST_MARGINALS, _MOST_CANDIDATES, _MOST_POINTS = 6, 20, 3000
_MOST_LEVELS = 8
_LINE_POINTS, _GRID_POINTS, _FANNED_DRAWS = 200, 110, 30


def view_of(data: Labelled, model: GaussianClassifier, rng: np.random.Generator) -> ClassifyView:
    """Describe the largest classes. ``model`` has been fitted to all of ``data``."""
    shown = np.sort(np.argsort(-np.bincount(data.codes), kind="stable")[:MOST_CLASSES])
    part = data.take(np.flatnonzero(np.isin(data.codes, shown)))
    part = replace(part, codes=np.searchsorted(shown, part.codes), classes=data.classes[shown])
    varies = np.fmax.reduce(part.rows) > np.fmin.reduce(part.rows)
    ranked = part.ranked_columns()
    names = [
        name for at in ranked if (name := (data.columns or ())[at]) in model.category_posteriors_
    ]
    shares = [_shares(model, name, part.classes.tolist()) for name in names[:_MOST_MARGINALS]]
    ranked = ranked[(varies & ~np.isnan(model.means_[0]))[ranked]]
    marginals = [_marginal(part, model, shown, at) for at in np.sort(ranked[:_MOST_MARGINALS])]
    regions: Regions | str = "no numeric column varies among these classes"
    projections: tuple[Projected, Projected] | str = "fewer than two numeric columns vary"
    if len(ranked):
        plane = _complete(part.select(_best_pair(part, ranked)))
        regions = plane if isinstance(plane, str) else _regions(plane, model.covariance, rng)
    if len(ranked) > 1:
        space = _complete(part.select(np.sort(ranked)))
        projections = space if isinstance(space, str) else _projections(space.shuffled(rng))
    return ClassifyView(part.classes.tolist(), marginals, shares, regions, projections)


def _shares(model: GaussianClassifier, column: str, classes: list[str]) -> Shares:
    """Describe the levels that some class most often has, in their own order."""
    posteriors = [model.category_posteriors_[column][label] for label in classes]
    alpha = np.array([each.alpha for each in posteriors])
    total = alpha.sum(axis=1, keepdims=True)
    at = np.sort(np.argsort(-(alpha / total).max(axis=0), kind="stable")[:_MOST_LEVELS])
    chance = stats.beta(alpha[:, at], total - alpha[:, at])
    levels = [str(posteriors[0].categories[each]) for each in at]
    lower, upper = chance.interval(0.9)
    return Shares(column, levels, chance.mean(), lower, upper, len(at) == alpha.shape[1])


def _complete(data: Labelled) -> Labelled | str:
    data = data.take(np.flatnonzero(~np.isnan(data.rows).any(axis=1)))
    if len(np.unique(data.codes)) < len(data.classes):
        return "some class has no row with all the columns that it takes"
    return data


def _span(values: Array) -> tuple[float, float]:
    """Return an axis that holds the values, but for any so far out that they would squeeze it."""
    low, first, last, high = np.nanpercentile(values, [0, 2, 98, 100], method="nearest")
    if last > first:
        low, high = max(low, first - (last - first)), min(high, last + (last - first))
    margin = 0.08 * (high - low) or 1.0
    return low - margin, high + margin


def _marginal(data: Labelled, model: GaussianClassifier, shown: Index, at: int) -> Marginal:
    """Take one column's densities from the whole model, by leaving its other columns missing."""
    values, columns = data.rows[:, at], data.columns or ()
    grid = np.linspace(*_span(values), _LINE_POINTS)
    rows = np.full((len(grid), len(columns)), np.nan)
    rows[:, at] = grid
    joint = model.predict_joint_log_proba(as_frame(rows, columns, data.levels))
    densities = np.exp(joint[:, shown]) / model.class_priors_[shown]
    edges = np.linspace(grid[0], grid[-1], int(np.clip(np.sqrt(len(values)) * 1.5, 10, 50)))
    own = [values[(data.codes == code) & ~np.isnan(values)] for code in range(len(shown))]
    heights = np.array([np.histogram(each, edges)[0] / len(each) for each in own]) / np.diff(edges)
    return Marginal(columns[at], edges, heights, grid, densities.T)


def _best_pair(data: Labelled, ranked: Index) -> Index:
    """Choose the two columns in which the classes are most often told apart."""

    def criterion(at: tuple[int, int]) -> float:
        pair = _complete(data.select(np.array(at)))
        if isinstance(pair, str):
            return -1.0
        try:
            model = GaussianClassifier("shared", "ml").fit(pair.rows, pair.codes)
        except InputError:
            return 0.0
        return float(model.score(pair.rows, pair.codes))

    pairs = combinations(ranked[:_MOST_CANDIDATES].tolist(), 2)
    return np.sort(max(pairs, key=criterion)) if len(ranked) > 1 else ranked


def _regions(data: Labelled, covariance: str, rng: np.random.Generator) -> Regions:
    dim = data.rows.shape[1]
    x = np.linspace(*_span(data.rows[:, 0]), _GRID_POINTS if dim == 2 else 4 * _LINE_POINTS)
    y = np.linspace(*_span(data.rows[:, 1]), _GRID_POINTS) if dim == 2 else np.array([0.0, 1.0])
    grid = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)[:, :dim]

    def leads(scores: Array) -> Array:
        second, first = np.sort(scores, axis=0)[-2:]
        return (scores - np.where(scores == first, second, first)).reshape(-1, len(y), len(x))

    model = GibbsClassifier(covariance, random_state=rng, draw="label").fit(data.rows, data.codes)
    draws = np.array([leads(scores) for scores in scores_by_draw(model, grid, _FANNED_DRAWS)])
    bayes, points = leads(model.predict_log_proba(grid).T), data.split(_MOST_POINTS)[0]
    return Regions(data.columns or (), x, y, bayes, draws, points.rows, points.codes)


def _projections(data: Labelled) -> tuple[Projected, Projected] | str:
    """Fit to half of the rows, since with many columns Fisher's axes flatter those they saw."""
    train, test = halves(data)
    at = np.flatnonzero(np.ptp(train.rows, axis=0))
    try:
        pca = PCA(standardize=True).fit(train.rows[:, at])
        fisher = FisherDiscriminant().fit(train.rows[:, at], train.codes)
    except InputError:
        return "half of the complete rows are too few to vary within their classes"
    seen, unseen = (part.split(_MOST_POINTS // 2)[0] for part in (train, test))
    rows, codes = np.vstack([seen.rows, unseen.rows])[:, at], np.hstack([seen.codes, unseen.codes])
    held_out = np.arange(len(rows)) >= len(seen.rows)
    first, second = (
        Projected(axes.transform(rows)[:, :2], axes.explained_variance_ratio_[:2], codes, held_out)
        for axes in (pca, fisher)
    )
    return first, second


def halves(data: Labelled) -> tuple[Labelled, Labelled]:
    """Split shuffled rows in two, with every class in the first part."""
    return data.split(max((len(data.codes) + 1) // 2, len(data.classes)))
