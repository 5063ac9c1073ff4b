"""The report and the terminal text of the ``mixture`` command."""

from ...digits import MISSING, number
from ...workflows.mixture.record import Chain, Component, MixtureResult
from ..page import Block, Callout, Page, Section, TextTable, count, take_care
from . import plots

_LISTED_STRETCHES = 12
"""As many lines as are read at a glance."""
_CLOSE_BIC = 6
"""A smaller difference in BIC stands for a Bayes factor below exp(3), or about 20."""
_WIDEST = 6
"""A table with more columns than this is turned on its side, if that makes it narrower."""

_RULES = {"ml": "maximum likelihood", "map": "the posterior mode under a weak prior (MAP)"}
_ENDINGS = {
    "converged": "converged",
    "out_of_iterations": "ran out of iterations",
    "degenerate": "degenerated",
}


def mixture_summary(result: MixtureResult) -> list[Block]:
    """Say what was found, briefly."""
    blocks = [*_headline(result), _components(result), *result.notes]
    return [*blocks, _stretches(result.chain)] if result.chain else blocks


def mixture_page(result: MixtureResult) -> Page:
    """Lay out the whole report."""
    densities: list[Block] = [plots.histograms(result)]
    if len(result.view.marginals) > 1 and result.fit.fit_status != "degenerate":
        densities.insert(0, plots.plane(result))
    sections = [
        Section("Result", [*_headline(result), _components(result)]),
        Section("One Gaussian and the mixture", densities),
        Section(f"How many {result.noun}s", [plots.bic(result), _trials(result)]),
        Section("Convergence", [plots.history(result)]),
        Section("Data and method", _method(result)),
    ]
    if chain := result.chain:
        states: list[Block] = [plots.series(result), _stretches(chain)]
        sections.insert(1, Section("States through time", [*states, _transitions(result, chain)]))
    title = "Hidden Markov model" if chain else "Gaussian mixture"
    size = f"{count(result.rows, 'row')}, {count(len(result.columns), 'column')}"
    return Page(title, f"{result.source}: {size}", sections)


def _headline(result: MixtureResult) -> list[Block]:
    fit, noun = result.fit, result.noun
    text = "Chosen by BIC" if result.chosen_by == "bic" else "As asked"
    rivals = [each for each in result.trials if each != fit and each.fit_status != "degenerate"]
    if rivals and fit.fit_status != "degenerate":
        rival = min(rivals, key=lambda trial: trial.bic)
        gap = rival.bic - fit.bic
        text += (
            f". With {count(rival.n_components, noun)} the BIC is {abs(gap):,.1f} "
            f"{'worse' if gap >= 0 else 'better'}"
        )
        if abs(gap) < _CLOSE_BIC:
            text += ", which is a close call"
    text += (
        f". EM {_ENDINGS[fit.fit_status]} after {count(len(result.history) - 1, 'iteration')}, "
        f"at a log-likelihood of {fit.log_likelihood:,.3f}."
    )
    blocks: list[Block] = [Callout("note", count(fit.n_components, noun), text)]
    if result.rows_considered < result.rows:
        part = "the first" if result.chain else "a seeded random sample of"
        blocks.append(
            f"The model was fitted to {part} {result.rows_considered:,} of the {result.rows:,} "
            f"rows, and --max-rows raises that. Every row was then given its {noun}."
        )
    return blocks + take_care(result.warnings)


def _components(result: MixtureResult) -> TextTable:
    """Give a row to each component, or to each column where those are many."""

    def cells(component: Component) -> list[str]:
        pairs = zip(component.mean, component.sd, strict=True)
        spreads = [f"{number(mean, sd)} ± {number(sd, sd)}" for mean, sd in pairs]
        return [f"{component.weight:.1%}", *spreads]

    names = [f"{result.noun.capitalize()} {k + 1}" for k in range(len(result.components))]
    grid = [
        ["", "Share of rows", *result.columns],
        *([name, *cells(each)] for name, each in zip(names, result.components, strict=True)),
        ["One Gaussian", *cells(result.one_gaussian)],
    ]
    if len(grid[0]) > max(len(grid), _WIDEST):
        grid = [list(column) for column in zip(*grid, strict=True)]
    return TextTable("Mean ± standard deviation", grid[0], grid[1:])


def _trials(result: MixtureResult) -> TextTable:
    rows = [
        [
            str(trial.n_components),
            trial.rule.upper(),
            _ENDINGS[trial.fit_status],
            *(
                MISSING if trial.fit_status == "degenerate" else f"{value:,.3f}"
                for value in (trial.log_likelihood, trial.bic)
            ),
        ]
        for trial in result.trials
    ]
    header = [f"{result.noun.capitalize()}s", "Estimate", "EM", "Log-likelihood", "BIC"]
    return TextTable("The best fit for each number", header, rows, text_columns=3)


def _stretches(chain: Chain) -> TextTable:
    shown = chain.stretches[:_LISTED_STRETCHES]
    columns = {
        "State": [str(each.state) for each in shown],
        "Sequence": [each.sequence or "" for each in shown],
        "From": [each.first_time or f"row {each.first_row:,}" for each in shown],
        "To": [each.last_time or f"row {each.last_row:,}" for each in shown],
        "Steps": [f"{each.steps:,}" for each in shown],
    }
    if not any(columns["Sequence"]):
        del columns["Sequence"]
    caption = "The most probable path"
    if len(shown) < chain.n_stretches:
        caption += f": the first {len(shown)} of {chain.n_stretches:,} stretches"
    rows = list(zip(*columns.values(), strict=True))
    return TextTable(caption, list(columns), rows, text_columns=len(columns) - 1)


def _transitions(result: MixtureResult, chain: Chain) -> TextTable:
    numbers = range(1, len(chain.start) + 1)
    rows = [
        [
            f"State {state}",
            *(f"{probability:.4f}" for probability in row),
            f"{stay:,.1f}" if stay < 100 * result.rows else "never left",
        ]
        for state, row, stay in zip(numbers, chain.transitions, chain.mean_stay, strict=True)
    ]
    header = ["From", *(f"To {state}" for state in numbers), "Mean stay, in steps"]
    return TextTable("Transition probabilities", header, rows)


def _method(result: MixtureResult) -> list[Block]:
    facts = [
        ("Rows read", f"{result.rows:,}"),
        ("Rows fitted", f"{result.rows_used:,}"),
        ("Of those, with a missing cell", f"{result.rows_incomplete:,}"),
        ("Passed over, with no values", f"{result.rows_considered - result.rows_used:,}"),
        ("Columns", ", ".join(result.columns)),
        *([("Sequences", f"{result.chain.n_sequences:,}")] if result.chain else []),
        ("Covariances", result.covariance),
        ("Estimate", _RULES[result.fit.rule]),
        ("Seed", str(result.seed)),
    ]
    return [
        TextTable("The fit", [], facts, text_columns=2),
        *result.notes,
        "Missing cells are assumed to be missing at random: whether one is missing may depend on "
        "the values that are present, but not on its own.",
        f"A {result.noun} need not be a real kind of row, since a mixture also spends them on "
        "skewed or heavy-tailed data.",
        f"memberships.csv has a line for each row of the data, in order, with its {result.noun} "
        "and the probability of each. result.json has the covariance matrices.",
    ]
