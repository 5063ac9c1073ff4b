"""The ``demo`` command."""

from .running import DEFAULT_OUT, Json, Out, Outcome, Seed, progress


def demo(out: Out = DEFAULT_OUT, seed: Seed = 0, json: Json = False) -> Outcome:
    """Show one right run on real data, and one textbook mistake being caught."""
    from ..reporting.demo import demo_page, demo_summary
    from ..studies.demo import demo as run

    result = run(seed, progress)
    progress("Drawing the report")
    return Outcome(result, demo_page(result), demo_summary(result))
