"""The report and the terminal summary of ``estimate``."""

from collections.abc import Callable, Iterable, Iterator

from ...workflows.estimate.record import EstimateResult, Fit
from ..comparison import comparison_table, density_figure, diagnostics_blocks, short_table
from ..numbers import count, number
from ..page import Block, Callout, Code, Page, Section, Subheading, Table
from . import plots, tables

_MOST_GROUPS, _MOST_GROUPS_IN_TERMINAL = 30, 6
_FAMILIES = {
    "NormalMean": "a Gaussian mean with known noise",
    "MvNormalMean": "Gaussian means with known noise",
    "NormalInverseGamma": "a Gaussian mean and variance",
    "NormalInverseWishart": "Gaussian means and their covariance",
    "ConjugateRegression": "a linear regression",
}
_MODEL_FIT = {
    "fits": ("agree", "The Gaussian model fits"),
    "fails": ("warning", "The Gaussian model does not fit"),
    "untested": ("note", "The Gaussian model is untested"),
}


def estimate_page(result: EstimateResult) -> Page:
    """Lay out the whole report."""
    drawn = [fit for fit in result.fits if fit.predictive]
    detailed = [fit for at, fit in enumerate(result.fits) if at < _MOST_GROUPS or fit.predictive]
    sampled = result.sampler is not None
    sections = [
        Section(
            "Verdict", [*_verdicts(result), *_doubts(result), *_tables(result, detailed, drawn)]
        ),
        Section(
            "Draws over the exact density" if sampled else "The exact density",
            _by_group(drawn, lambda fit: [density_figure(fit.parameters)]),
        ),
        Section("Posterior sharpening", [_SHARPENING, *_by_group(drawn, _sharpening)]),
        Section("Predictive densities", [_PREDICTIVE, *_by_group(drawn, _predictive)]),
        Section(
            "ML, MAP and Bayes",
            [_ESTIMATES, *_by_group(detailed, lambda fit: _estimates(fit, result))],
        ),
        Section("Does the Gaussian model fit?", list(_model_fits(detailed, drawn))),
        Section("Diagnostics and inputs", [*_by_group(drawn, _diagnostics), *_inputs(result)]),
    ]
    family = _FAMILIES.get(type(result.fits[0].prior).__name__, "a Gaussian model")
    subtitle = f"The posterior of {family}, from {result.source}"
    subtitle += f", by {result.by}" if result.by else ""
    return Page("Is this posterior right?", subtitle, sections)


def estimate_summary(result: EstimateResult) -> Iterator[Block]:
    """Give the blocks that are printed in the terminal."""
    yield from result.notes
    yield from dict.fromkeys(note for fit in result.fits for note in fit.notes)
    if len(result.fits) > _MOST_GROUPS_IN_TERMINAL:
        yield tables.groups_table(result)
    else:
        for fit in result.fits:
            yield _short_table(fit)
    yield from _verdicts(result)
    yield from _doubts(result)


_SHARPENING = (
    "Each row narrows the posterior. Once the data outweigh the prior, its sd follows σ/√n, where "
    "σ is the noise of one row: known, or estimated from all the rows. Rows are taken in the order "
    "of the file, so a sorted file makes the centre drift."
)
_PREDICTIVE = (
    "The predictive density of a new row averages over the posterior. The ML plug-in takes one "
    "estimate as the truth, so with few rows it is too narrow."
)
_ESTIMATES = (
    "ML ignores the prior, MAP is the joint peak of the posterior, and Bayes is its mean. They "
    "draw together as rows accumulate."
)


def _about(fit: Fit, text: str) -> str:
    return text if fit.group is None else f"{fit.group}: {text[0].lower()}{text[1:]}"


def _short_table(fit: Fit) -> Table:
    """Leave a covariance matrix to the report, and add EM where rows were dropped."""
    shown = [each for each in fit.parameters if not each.name.startswith("cov[")]
    caption = "Exact posterior" + " of the means" * (len(shown) < len(fit.parameters))
    caption += f", from {count(fit.rows_used, 'row')} with {fit.rows_dropped:,} dropped"
    table = short_table(shown, _about(fit, caption))
    if not (em := fit.estimates.by_kind["em"]):
        return table
    rows = [
        [*row, number(em.get(each.name), each.exact.scale)]
        for row, each in zip(table.rows, shown, strict=False)
    ]
    return Table(table.caption, [*table.header, "EM, all rows"], rows)


def _by_group(fits: Iterable[Fit], blocks: Callable[[Fit], Iterable[Block]]) -> list[Block]:
    headed: list[Block] = []
    for fit in fits:
        headed += [] if fit.group is None else [Subheading(fit.group)]
        headed += blocks(fit)
    return headed


def _verdicts(result: EstimateResult) -> Iterator[Block]:
    """Say whether the sampler is right, and right beside it whether the model is."""
    verdicts = [(fit, fit.verdict) for fit in result.fits if fit.verdict is not None]
    if not verdicts:
        limits = [note for note in result.notes if note.startswith("Nothing was sampled")]
        yield Callout(
            "note", "Not sampled", "The posterior is exact. No draws were judged.", limits
        )
    elif result.by is None:
        yield Callout.of(verdicts[0][1])
    elif result.status == "agree":
        error = max(verdict.detectable_error or 0 for _, verdict in verdicts)
        text = (
            f"The draws match the exact posterior in {count(len(verdicts), 'group')}. An error as "
            f"small as {error:.2g} posterior sd, in any mean or sd, would have been seen."
        )
        notes = [f"{fit.group}: {note}" for fit, verdict in verdicts for note in verdict.notes]
        yield Callout("agree", "Agree", text, notes[:_MOST_GROUPS_IN_TERMINAL])
    else:
        yield from (Callout.of(verdict, fit.group) for fit, verdict in verdicts if not verdict)
    failing = [fit for fit in result.fits if fit.model_fit.status == "fails"]
    yield from (_model_fit(fit, most=3) for fit in failing[:_MOST_GROUPS_IN_TERMINAL])
    if more := len(failing[_MOST_GROUPS_IN_TERMINAL:]):
        yield f"The Gaussian model fails in {count(more, 'more group')}."
    if warnings := [_about(fit, text) for fit in result.fits for text in fit.warnings]:
        yield Callout("warning", "Check the prior", items=warnings[:_MOST_GROUPS_IN_TERMINAL])


def _doubts(result: EstimateResult) -> Iterator[Block]:
    if result.warnings:
        yield Callout("warning", "Check the columns", items=result.warnings)


def _tables(result: EstimateResult, detailed: list[Fit], drawn: list[Fit]) -> Iterator[Block]:
    if result.by is not None:
        yield tables.groups_table(result)
    if len(drawn) < len(result.fits):
        yield (
            f"Of {count(len(result.fits), 'group')}, {len(detailed)} have tables here and "
            f"{len(drawn)} have figures. result.json has every group."
        )
    for fit in detailed:
        yield comparison_table(fit.parameters[: tables.MOST_ROWS], fit.group)
    if (total := len(result.fits[0].parameters)) > tables.MOST_ROWS:
        yield f"Tables stop at {tables.MOST_ROWS} parameters. result.json has all {total:,}."


def _sharpening(fit: Fit) -> Iterator[Block]:
    if fit.sharpening:
        yield plots.sharpening_figure(fit.sharpening)


def _predictive(fit: Fit) -> Iterator[Block]:
    if not (found := fit.predictive):
        return
    caption = "The density of a new value."
    if found.band:
        caption = "The density at the mean of the predictors, over the rows moved to that point."
    elif len(found.columns) < fit.posterior.dim:
        caption += f" Shown are the first {len(found.columns)} of {fit.posterior.dim} columns."
    yield plots.columns_figure(found.columns, caption)
    if found.pairs:
        yield plots.pairs_figure(found.pairs)
    if found.band:
        yield plots.band_figure(found.band, found.columns[0].name)


def _estimates(fit: Fit, result: EstimateResult) -> list[Block]:
    return [
        tables.estimates_table(fit),
        *fit.estimates.notes,
        *tables.matrix_tables(fit, result.columns),
    ]


def _model_fit(fit: Fit, most: int = 12) -> Callout:
    (tone, title), findings = _MODEL_FIT[fit.model_fit.status], fit.model_fit.findings
    if more := len(findings[most:]):
        findings = [*findings[:most], f"result.json has {count(more, 'more finding')}."]
    return Callout(tone, _about(fit, title), fit.model_fit.summary, findings)


def _model_fits(detailed: list[Fit], drawn: list[Fit]) -> Iterator[Block]:
    yield (
        "The verdict judges the sampler, and this section judges the model. Gaussian data fail it "
        "less than 1 time in 100. Rows are assumed independent, and are counted from the first "
        "below the header."
    )
    yield from map(_model_fit, detailed)
    if found := [(fit.group, fit.model_fit.quantiles) for fit in drawn if fit.model_fit.quantiles]:
        yield plots.quantiles_figure(found)


def _diagnostics(fit: Fit) -> Iterator[Block]:
    if fit.verdict is not None:
        yield from diagnostics_blocks(fit.verdict, fit.parameters)
    if fit.prior.is_proper:
        yield f"The prior, under which these rows have a log evidence of {fit.log_evidence:,.3f}:"
        yield Code(repr(fit.prior))
    else:
        yield f"The prior is the noninformative {type(fit.prior).__name__}, which has no evidence."


def _inputs(result: EstimateResult) -> Iterator[Block]:
    dropped = sum(fit.rows_dropped for fit in result.fits)
    rows = [
        ["Data", result.source],
        ["Columns", ", ".join(result.columns)],
        *([["Target", result.target]] if result.target else []),
        ["Rows read", f"{result.rows_read:,}"],
        ["Rows used", f"{sum(fit.rows_used for fit in result.fits):,}"],
        ["Rows dropped for missing values", f"{dropped:,}"],
        *([["Rows with no group", f"{result.rows_unlabelled:,}"]] if result.by else []),
        ["Sampler", f"NUTS ({result.sampler})" if result.sampler else "None"],
        ["Seed", str(result.seed)],
    ]
    yield Table("Inputs.", [], rows, text_columns=2)
    yield from result.notes
    yield from dict.fromkeys(
        note for fit in result.fits for note in fit.notes if note not in fit.estimates.notes
    )
