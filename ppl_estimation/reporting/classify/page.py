"""The page and the terminal text of ``classify``."""

import numpy as np

from ...digits import MISSING, number
from ...workflows.classify.record import ClassifyResult, Estimate, GibbsSpread
from ..page import Block, Callout, Page, Section, TextTable, count, first_few, take_care
from . import plots
from .predicted import LISTED, NAMES

_WIDEST_MATRIX = 12
"""The classes of a confusion matrix that fits the page's width."""
_SHAPES = {
    "full": "one for each class (QDA)",
    "shared": "one for all classes (LDA)",
    "diagonal": "independent columns (naive Bayes)",
}


def classify_summary(result: ClassifyResult) -> list[Block]:
    """Say what was found, briefly."""
    return [*_headline(result), *_rules(result), *_left_out(result), *result.notes]


def classify_page(result: ClassifyResult) -> Page:
    """Lay out the whole report."""
    gibbs = result.gibbs
    sections = [
        Section("Result", [*_headline(result), *_rules(result), plots.comparison(result)]),
        Section("Mistakes and calibration", [_confusion(result), plots.calibration(result)]),
        Section("The Gibbs error", [_gibbs(gibbs), plots.gibbs_errors(gibbs)]),
        Section("The classes", _classes(result)),
        Section("More rows, more features", _curves(result)),
        Section("Data and method", _method(result)),
    ]
    size = [count(result.rows, "row"), count(len(result.columns), "column")]
    size.append(count(len(result.classes), "class", "classes"))
    return Page(f"Classifying {result.label}", f"{result.source}: {', '.join(size)}", sections)


def _percent(share: float, rows: float) -> str:
    """Show a share to a place at which one row still counts."""
    return f"{share:.{1 if rows <= 1000 else 2 if rows <= 10_000 else 3}%}"


def _with_interval(value: Estimate, sign: str = "") -> str:
    width = value.upper - value.lower
    mean, lower, upper = (number(x, width, 2) for x in (value.mean, value.lower, value.upper))
    return f"{sign if value.mean > 0 else ''}{mean} ({lower} to {upper})"


def _headline(result: ClassifyResult) -> list[Block]:
    rows, total = result.rows_scored, int(result.class_rows.sum())
    wrong, bayes = rows - int(np.trace(result.confusion)), result.rules["bayes"]
    text = f"In {result.folds}-fold cross-validation it got {wrong:,} of {rows:,} rows wrong."
    others = {NAMES[rule]: s for rule, s in result.rules.items() if s and s is not bayes}
    for word, names in (
        ("lower", [name for name, s in others.items() if s.excess_log_loss.lower > 0]),
        ("higher", [name for name, s in others.items() if s.excess_log_loss.upper < 0]),
    ):
        if names:
            text += f" Its log-loss is clearly {word} than that of {' and '.join(names)}."
    guess = 1 - result.confusion.sum(axis=1).max() / rows
    text += f" Always naming the commonest class would get {_percent(guess, rows)} wrong."
    title = f"The Bayes rule's error is {_percent(wrong / rows, rows)}"
    blocks: list[Block] = [Callout("note", title, text)]
    if result.rows_used < total:
        blocks.append(
            f"The rules were compared on a seeded random sample of {result.rows_used:,} of the "
            f"{total:,} rows, with the classes in proportion. --max-rows sets its size."
        )
    fitted = result.rows_behind_predictions
    which = "the sample of" if fitted == result.rows_used < total else "all"
    final = f"the {NAMES[result.rule]} rule as fitted to {which} {fitted or 0:,} rows"
    if result.rows_predicted is not None:
        new = count(result.rows_predicted, "new row")
        blocks.append(f"predictions.csv has {new}, classified by {final}.")
    if result.saved:
        blocks.append(f"{result.saved} holds {final}, for ppl-estimation predict.")
    return blocks + take_care(result.warnings)


def _rules(result: ClassifyResult) -> list[Block]:
    rows = []
    for rule, score in result.rules.items():
        cells = [MISSING] * 3
        if score:
            error = score.error
            shares = (
                _percent(x, result.rows_scored) for x in (error.mean, error.lower, error.upper)
            )
            cells[:2] = "{} ({} to {})".format(*shares), _with_interval(score.log_loss)
            if rule != "bayes":
                cells[2] = _with_interval(score.excess_log_loss, "+")
        rows.append([NAMES[rule], *cells])
    header = ["Rule", "Error", "Log-loss", "Log-loss beyond Bayes"]
    faults = [
        f"{NAMES[rule]} could not be fitted in every fold, because {reason}. The other rules have "
        "a prior, which keeps each covariance regular."
        for rule, reason in result.not_fitted.items()
    ]
    return [TextTable("On held-out rows, with 95% intervals", header, rows), *faults]


def _confusion(result: ClassifyResult) -> TextTable:
    classes, matrix = result.classes, result.confusion
    totals = matrix.sum(axis=1)
    if len(classes) <= _WIDEST_MATRIX:
        rows = [
            [name, *(f"{n:,}" for n in row), f"{row[at] / total:.1%}" if total else MISSING]
            for at, (name, row, total) in enumerate(zip(classes, matrix, totals, strict=True))
        ]
        caption = "What the Bayes rule predicted for the held-out rows of each class"
        return TextTable(caption, ["True class", *classes, "Right"], rows)
    mistakes = matrix - np.diag(np.diagonal(matrix))
    worst = np.argsort(-mistakes, axis=None, kind="stable")[
        : min(np.count_nonzero(mistakes), LISTED)
    ]
    rows = [
        [classes[i], classes[j], f"{matrix[i, j]:,}", f"{matrix[i, j] / totals[i]:.1%}"]
        for i, j in zip(*np.unravel_index(worst, matrix.shape), strict=True)
    ]
    caption = "The Bayes rule's commonest mistakes. result.json has the whole confusion matrix"
    return TextTable(
        caption, ["True class", "Predicted", "Rows", "Of the class"], rows, text_columns=2
    )


def _gibbs(gibbs: GibbsSpread) -> str:
    mean, bayes, label = (
        _percent(error, gibbs.held_out_rows)
        for error in (gibbs.mean_error, gibbs.bayes_error, gibbs.label_error)
    )
    beside = (
        f"which is {gibbs.ratio:.2f} times the Bayes rule's {bayes}"
        if gibbs.bayes_error
        else "and the Bayes rule got none wrong"
    )
    return (
        "The Gibbs rule draws one set of parameters from the posterior, and classifies as if it "
        f"were true. On one split of the rows in half, a draw got {mean} wrong on average, "
        f"{beside}. It is often said to err at most twice as often, but for Gaussian classes that "
        "is no theorem. The bound holds, in expectation under the model, if each label is drawn "
        f"from the Bayes rule's probabilities, which here would get {label} wrong."
    )


def _classes(result: ClassifyResult) -> list[Block]:
    classes, marginals, shares, regions, projections = result.view
    blocks: list[Block] = []
    if len(classes) < len(result.classes):
        blocks.append(f"These figures are of the {len(classes)} largest classes.")
    if marginals:
        of_all = len(marginals) == len(result.columns) - len(result.categorical)
        blocks.append(plots.densities(marginals, classes, of_all))
    if shares:
        blocks.append(plots.levels(shares, classes, len(shares) == len(result.categorical)))
    if len(result.categorical) == len(result.columns):
        return blocks
    if isinstance(regions, str):
        blocks.append(f"No decision regions are drawn, because {regions}.")
    else:
        blocks.append(plots.decision_regions(regions, classes))
    if isinstance(projections, str):
        return [*blocks, f"PCA and Fisher's directions are not drawn, because {projections}."]
    return [*blocks, plots.projections(projections, classes)]


def _curves(result: ClassifyResult) -> list[Block]:
    caption = "Learning curves. Where one is still falling, more rows would help."
    blocks: list[Block] = [plots.curves(result.learning_curve, "Training rows", caption)]
    if result.feature_curve:
        caption = (
            f"With only {result.feature_curve_rows:,} training rows, and the features added in "
            "the order of how well each separates those rows. More features never raise the least "
            "possible error, but they can raise a trained rule's."
        )
        blocks.append(plots.curves(result.feature_curve, "Features", caption))
    return blocks


def _left_out(result: ClassifyResult) -> list[str]:
    reasons = {"no label": result.rows_unlabelled, "no values": result.rows_empty}
    return [f"Left out: {count(n, 'row')} with {what}." for what, n in reasons.items() if n]


def _method(result: ClassifyResult) -> list[Block]:
    sizes = [f"{name} ({n:,})" for name, n in zip(result.classes, result.class_rows, strict=True)]
    facts = [
        ("Rows read", f"{result.rows:,}"),
        ("Rows compared on", f"{result.rows_used:,}"),
        ("Of those, with a missing cell", f"{result.rows_incomplete:,}"),
        ("Classes", first_few(sizes, LISTED)),
        ("Columns", ", ".join(result.columns)),
        ("Covariances", _SHAPES[result.covariance]),
        ("Seed", str(result.seed)),
    ]
    blocks: list[Block] = [
        TextTable("The study", [], facts, text_columns=2),
        *_left_out(result),
        *result.notes,
        "ML plugs in the maximum-likelihood means and covariances, and MAP the posterior's mode. "
        "Bayes averages over the posterior, and Gibbs takes one draw from it; its figures are "
        "means over draws. The prior shrinks each covariance toward a pooled and a diagonal one. "
        "How far is weighed inside each fold, on its training rows alone.",
        "Log-loss is minus the natural logarithm of the probability given to the true class. The "
        "intervals count the chance in which rows were held out, but not that in the training "
        "rows, so they are somewhat narrow. They take the rows to be independent: if several come "
        "from one subject, the error on new subjects will be higher.",
    ]
    if result.categorical:
        blocks.append(
            "Each categorical column has a Dirichlet posterior in each class, and is taken to be "
            "independent of the other columns there. Since columns often repeat each other, all "
            "rules but ML discount their joint evidence, by as much as training rows left out in "
            "turn call for. ML counts a level that a class never had as all but impossible."
        )
    if result.rows_incomplete:
        blocks.append(
            "Missing cells are assumed to be missing at random. The posterior counts only the "
            "cells that were seen, and a prediction integrates the others out."
        )
    return blocks
