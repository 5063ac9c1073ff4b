"""The ``demo`` command."""

from ..progress import announce
from .running import DEFAULT_OUT, Json, Out, Outcome, Seed


def demo(out: Out = DEFAULT_OUT, seed: Seed = 0, json: Json = False) -> Outcome:
    """Show one right run on real data, and one textbook mistake being caught."""
    from ..output import DRAWS, Output

    output = Output(out, writes={DRAWS: True})

    from ..reporting.demo import demo_page, demo_summary
    from ..workflows.demo import demo as run

    result = run(seed)
    announce("Drawing the report")
    return Outcome(output, result, demo_page(result), demo_summary(result))
