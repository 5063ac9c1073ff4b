"""What the data say, in a few sentences."""

from collections.abc import Iterator, Sequence

from ...criticism.parameters import Parameter, Summary
from ...workflows.estimate.contrasts import Contrast, GroupComparison
from ...workflows.estimate.record import EstimateResult, Fit, FittedModel
from ..numbers import count, number

_MOST_SENTENCES = 4
"""As many as are read at a glance. The tables have the rest."""


def headline(result: EstimateResult) -> str:
    """Name the question."""
    if result.model.target:
        subject = (
            result.model.formula
            or f"{result.model.target} on {_some(result.columns[:-1]) or 'a constant'}"
        )
    else:
        subject = _some(result.columns)
    return subject + (f", by {result.by}" if result.by else "")


def answer(result: EstimateResult) -> list[str]:
    """Give a sentence or two for each of the first few things that were asked."""
    if result.comparisons:
        chosen = leading(result)
        lines = [_of_groups(result, each) for each in chosen[:_MOST_SENTENCES]]
        return lines + _more(len(chosen), "comparison")
    (fit,) = result.fits
    if result.model.target:
        return list(_of_regression(fit, result.model))
    shown = list(fit.locations)
    if result.model.are_proportions:
        shown = (
            shown[1:] if len(shown) == 2 else sorted(shown, key=lambda p: -(p.summary.mean or 0))
        )
    noise = [
        f" Single rows vary about it with an sd of {_estimate(sd)}." for sd in fit.noise.values()
    ]
    lines = [
        f"The {result.model.subjects[each.name]} is {_estimate(each)}.{noise[at] if noise else ''}"
        for at, each in enumerate(shown[:_MOST_SENTENCES])
    ]
    return lines + _more(len(shown), "estimate")


def leading(result: EstimateResult) -> list[GroupComparison]:
    """Order the comparisons for telling: an intercept last, and of "no" and "yes" only "yes"."""
    found = list(result.comparisons)
    if result.model.are_proportions and len(found) == 2:
        return found[1:]
    return [*found[1:], found[0]] if result.model.has_intercept else found


def chance(probability: float) -> str:
    """Write a probability, which is never shown as certain."""
    if not 0.001 <= probability <= 0.999:
        return ">0.999" if probability > 0.5 else "<0.001"
    return f"{probability:.2f}" if 0.01 <= probability <= 0.99 else f"{probability:.3f}"


def _with_interval(found: Summary, median: float | None, sign: int = 1) -> str:
    centre = median if found.mean is None else found.mean
    ends = sorted([sign * found.lower, sign * found.upper])
    lower, upper = (number(end, found.scale, 2) for end in ends)
    if centre is None:
        return f"between {lower} and {upper} (95%)"
    return f"{number(sign * centre, found.scale, 2)} (95%: {lower} to {upper})"


def _estimate(parameter: Parameter) -> str:
    return _with_interval(parameter.summary, None)


def _probability(value: float) -> str:
    return "probability " + chance(value).replace(">", "above ").replace("<", "below ")


def _of_groups(result: EstimateResult, found: GroupComparison) -> str:
    first, second, *rest = found.ranking
    contrast = next(c for c in found.contrasts if set(c.groups) == {first.group, second.group})
    what = result.model.subjects[found.name]
    if not rest:
        return f"For the {what}, {_higher(result, contrast)}"
    return (
        f"Of {len(found.ranking):,} groups, {_named(result, first.group)} ranks first in the "
        f"{what}, at {_with_interval(first.exact, first.median)}, and is the highest with "
        f"{_probability(first.p_highest)}. Against the runner-up, {_higher(result, contrast)}"
    )


def _higher(result: EstimateResult, contrast: Contrast) -> str:
    """State a difference the way round that makes it positive."""
    centre = contrast.median if contrast.difference.mean is None else contrast.difference.mean
    sign = 1 if centre >= 0 else -1
    higher, lower = (_named(result, group) for group in contrast.groups[::sign])
    size = _with_interval(contrast.difference, contrast.median, sign)
    sure = contrast.p_greater if sign > 0 else 1 - contrast.p_greater
    text = f"{higher} is higher than {lower} by {size}, with {_probability(sure)}."
    if contrast.p_within_rope is not None:
        text += f" They are within ±{result.rope:g} with {_probability(contrast.p_within_rope)}."
    return text


def _named(result: EstimateResult, group: str) -> str:
    """Keep a label that is a number, or several labels, from running into the sentence."""
    if "," in group:
        return f"({group})"
    return group if any(map(str.isalpha, group)) else f"{result.by} {group}"


def _of_regression(fit: Fit, model: FittedModel) -> Iterator[str]:
    """Tell of the coefficients whose sign is clearest, in their own order."""
    terms = list(zip(fit.p_negative, fit.locations, strict=True))
    if model.has_intercept and len(terms) > 1:
        terms = terms[1:]
    clarity = [
        abs(each.summary.lower + each.summary.upper) / (each.summary.scale or 1)
        for _, each in terms
    ]
    for at in sorted(sorted(range(len(terms)), key=lambda at: -clarity[at])[:_MOST_SENTENCES]):
        below, parameter = terms[at]
        sign = "negative" if below > 0.5 else "positive"
        yield (
            f"The {model.subjects[parameter.name]} is {_estimate(parameter)}, and is {sign} "
            f"with {_probability(max(below, 1 - below))}."
        )
    noise = _estimate(fit.noise["sigma2"])
    last = f"About its fitted value, {model.target} varies with an sd of {noise}."
    if baselines := [f"{column} = {level}" for column, level in model.baselines]:
        last += f" Categories are measured against {_some(baselines)}."
    if model.has_interaction:
        last += " With an interaction, a term's own coefficient holds where its partners are 0."
    yield from (last, *_more(len(terms), "coefficient"))


def _more(total: int, noun: str) -> list[str]:
    more = total - _MOST_SENTENCES
    return [f"The tables have {count(more, f'more {noun}')}."] if more > 0 else []


def _some(names: Sequence[str]) -> str:
    if len(names) > _MOST_SENTENCES:
        names = [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
