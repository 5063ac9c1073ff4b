"""The report and the terminal summary of ``demo``."""

from collections.abc import Iterator
from dataclasses import replace

from ..workflows.demo import MISTAKE, DemoResult
from .estimate.page import SAMPLER_SECTION, estimate_page, estimate_summary
from .page import Block, Callout, Page, Section, Subheading
from .parameters import density_figure, diagnostics_blocks, parameter_table

_TITLE = "A textbook mistake"


def demo_page(result: DemoResult) -> Page:
    """Return the report of the right run, with the mistake after its draws."""
    page, parameters = estimate_page(result.right), result.mistaken_parameters
    blocks: list[Block] = [
        MISTAKE,
        Callout.of(result.mistake),
        parameter_table(parameters),
        density_figure(parameters),
        *diagnostics_blocks(result.mistake, parameters),
    ]
    answer, *rest = page.sections
    check = next(section for section in rest if section.title == SAMPLER_SECTION)
    rest.remove(check)
    sections = [answer, check, Section(_TITLE, blocks), *rest]
    return replace(page, title="Is this posterior right?", sections=sections)


def demo_summary(result: DemoResult) -> Iterator[Block]:
    """Give the blocks that are printed in the terminal."""
    yield from estimate_summary(result.right)
    yield from ("", Subheading(_TITLE), MISTAKE, Callout.of(result.mistake))
