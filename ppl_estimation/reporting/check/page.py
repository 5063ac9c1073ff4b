"""The report and the terminal summary of ``check``."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ...digits import MISSING, number
from ..estimate.tables import MOST_ROWS
from ..page import Block, Callout, Page, Section, TextTable
from ..parameters import density_figure, diagnostics_blocks, errors_figure, parameter_table
from . import model, plots
from .basis import basis_paragraphs

if TYPE_CHECKING:
    from ...checking.mismatch import MarginalPair
    from ...checking.result import CheckResult

_MOST_IN_TERMINAL = 7
"""Each scalar of a closed form takes two rows, and the table should fit on a screen."""
_ADVICE = {
    "closed_form": (
        "The model and the closed form describe different posteriors, and either may hold the "
        "mistake. Look for a variance given as an sd, a rate as a scale, a prior on another "
        "parameter, or a miscounted row."
    ),
    "draws": (
        "The check uses nothing but the model's own density, so the fault lies in the sampling. "
        "Reparameterise (a hierarchy often needs its non-centred form), or raise target_accept. "
        "An approximation may need to give way to MCMC. Draws from another program may also come "
        "from a different model."
    ),
}


def check_page(result: "CheckResult") -> Page:
    """Lay out the whole report. A section with nothing to say is left out."""
    sections = {
        "Verdict": _verdict(result),
        "Where the draws go wrong": map(plots.rank_figure, filter(None, [result.rank_histogram])),
        "How far off each parameter is": _errors(result),
        "The closed form against the model": _closed_form(result),
        _title_of_parameters(result): _parameters(result),
        "The model": model.model_blocks(result.model),
        "Posterior sharpening": model.sharpening_blocks(result.model),
        "Predictive densities": model.predictive_blocks(result.model),
        "How much the priors matter": model.sensitivity_blocks(result.model),
        "What the verdict rests on": basis_paragraphs(result),
        "Diagnostics and inputs": _inputs(result),
    }
    filled = [Section(title, list(blocks)) for title, blocks in sections.items()]
    subtitle = f"The model in {result.name}" if result.name.endswith(".py") else result.name
    return Page("Is this posterior right?", subtitle, [each for each in filled if each.blocks])


def check_summary(result: "CheckResult") -> Iterator[Block]:
    """Give the blocks that are printed in the terminal."""
    if result.verdict.cause == "closed_form":
        yield _pairs_table(result.pairs[:_MOST_IN_TERMINAL])
    elif result.is_exact:
        yield parameter_table(
            result.parameters, f"Exact posterior: {_method(result)}", most=20, narrow=True
        )
    elif result.parameters:
        yield parameter_table(result.parameters, most=20, narrow=True)
    if blamed := [each for each in result.derived if each.is_blamed]:
        yield parameter_table(blamed, "Deterministics", most=_MOST_IN_TERMINAL, narrow=True)
    yield from model.prior_callout(result.model)
    yield from _verdict(result)


def _verdict(result: "CheckResult") -> Iterator[Block]:
    yield Callout.of(result.verdict)
    if result.verdict.cause in _ADVICE:
        yield _ADVICE[result.verdict.cause]


def _errors(result: "CheckResult") -> Iterator[Block]:
    if result.of_draws is not None and result.errors:
        yield errors_figure(result.errors, result.of_draws.diagnostics.get("tolerance"))


def _title_of_parameters(result: "CheckResult") -> str:
    if not result.is_exact:
        return "The draws against the reference" if result.reference else "The draws"
    return "The exact posterior" if result.of_draws is None else "Draws against the exact posterior"


def _parameters(result: "CheckResult") -> Iterator[Block]:
    if not result.parameters:
        return
    if any(each.density or each.sampled_density for each in result.parameters):
        yield density_figure(result.parameters)
    yield parameter_table(result.parameters, most=MOST_ROWS)
    for source in dict.fromkeys(each.source for each in result.derived):
        alike = [each for each in result.derived if each.source == source]
        yield parameter_table(alike, "Deterministics", most=MOST_ROWS)
    if max(len(result.parameters), len(result.derived)) > MOST_ROWS:
        yield f"Tables stop at {MOST_ROWS} rows. result.json has them all."
    yield from result.notes


def _method(result: "CheckResult") -> str:
    return result.exact["method"] if result.exact else "the closed form"


def _closed_form(result: "CheckResult") -> Iterator[Block]:
    if result.of_closed_form is None:
        return
    yield result.of_closed_form.summary
    if result.of_closed_form.status == "disagree":
        yield _pairs_table(result.pairs[:MOST_ROWS])
    if drawn := [pair for pair in result.pairs if pair.true and pair.claimed.density]:
        yield plots.pairs_figure(drawn)


def _pairs_table(pairs: Sequence["MarginalPair"]) -> TextTable:
    """Tabulate both sides, with enough digits to show where they differ."""
    rows = []
    for claimed, true in pairs:
        scale = min(each.summary.scale for each in (claimed, true) if each)
        both = zip(claimed.summary, true.summary, strict=True) if true else ()
        gap = max((abs(a - b) for a, b in both if a is not None and b is not None), default=scale)
        precision = min(max(10 * gap, 1e-3 * scale), scale)
        for name, source, each in ((claimed.name, "closed form", claimed), ("", "model", true)):
            if each:
                rows.append([name, source, *(number(value, precision) for value in each.summary)])
    header = ["Parameter", "From the", "mean", "sd", "2.5%", "97.5%"]
    return TextTable("The closed form, and the model's own posterior", header, rows, text_columns=2)


def _inputs(result: "CheckResult") -> Iterator[Block]:
    if result.of_draws is not None:
        yield from diagnostics_blocks(result.of_draws, result.parameters)
    rows = [["Model", result.name]]
    if result.exact:
        evidence = result.exact["log_evidence"]
        rows += [
            ["Exact posterior", result.exact["method"]],
            ["Its numerical error", f"{result.exact['numerical_error']:.0e} posterior sd"],
            ["Log evidence", MISSING if evidence is None else f"{evidence:,.3f}"],
        ]
    elif result.is_exact:
        rows.append(["Exact posterior", "The closed form, which matches the model's density"])
    own = "Sampled here" if result.draws else "None" if result.of_draws is None else "Given"
    rows += [["Draws", ", ".join(result.files) or own], ["Seed", str(result.seed)]]
    yield TextTable("Inputs.", [], rows, text_columns=2)
    yield from model.left_out(result.model.left_out, *model.GROUPS)
