"""What the data say, in a few sentences."""

import re
from collections.abc import Iterator, Sequence

from ...conjugate.regression import saved_design
from ...criticism.comparison import Parameter, Summary
from ...workflows.estimate.contrasts import Comparison, Contrast
from ...workflows.estimate.differences import Scalar
from ...workflows.estimate.record import EstimateResult, Fit
from ..numbers import count, number

_MOST_SENTENCES = 4


def headline(result: EstimateResult) -> str:
    """Name the question."""
    if result.target:
        subject = (
            result.formula or f"{result.target} on {_some(result.columns[:-1]) or 'a constant'}"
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
    if result.target:
        return list(_of_regression(fit, result.target))
    shown = fit.locations
    if result.family == "categorical":
        shown = shown[1:] if len(shown) == 2 else sorted(shown, key=lambda p: -(p.exact.mean or 0))
    noise = [
        f" Single rows vary about it with an sd of {_estimate(sd)}." for sd in fit.noise.values()
    ]
    lines = [
        f"The {subject(result, each.name)} is {_estimate(each)}.{noise[at] if noise else ''}"
        for at, each in enumerate(shown[:_MOST_SENTENCES])
    ]
    return lines + _more(len(shown), "estimate")


def leading(result: EstimateResult) -> list[Comparison]:
    """Order the comparisons for telling: an intercept last, and of "no" and "yes" only "yes"."""
    found, design = result.comparisons, saved_design(result.fits[0].posterior)
    if result.family == "categorical" and len(found) == 2:
        return found[1:]
    return [*found[1:], found[0]] if design and design.intercept else found


def subject(result: EstimateResult, name: str) -> str:
    """Put a parameter's name into words."""
    inner = name.partition("[")[2][:-1]
    if result.family == "categorical":
        return f"proportion with {result.columns[0]} = {inner}"
    if result.family == "poisson":
        return f"rate of {result.columns[0]} per row"
    return f"coefficient of {inner}" if result.target else f"mean of {inner}"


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
    return _with_interval(parameter.exact, None)


def _probability(value: float) -> str:
    return "probability " + chance(value).replace(">", "above ").replace("<", "below ")


def _of_groups(result: EstimateResult, found: Comparison) -> str:
    first, second, *rest = found.ranking
    contrast = next(c for c in found.contrasts if set(c.groups) == {first.group, second.group})
    what = subject(result, found.name)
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


def _of_regression(fit: Fit, target: str) -> Iterator[str]:
    """Tell of the coefficients whose sign is clearest, in their own order."""
    design, marginal = saved_design(fit.posterior), fit.posterior.marginal("coef")
    terms = list(zip(fit.posterior.variables.elements("coef"), fit.locations, strict=True))
    terms = (terms[1:] or terms) if design and design.intercept else terms
    clarity = [
        abs(each.exact.lower + each.exact.upper) / (each.exact.scale or 1) for _, each in terms
    ]
    for at in sorted(sorted(range(len(terms)), key=lambda at: -clarity[at])[:_MOST_SENTENCES]):
        element, parameter = terms[at]
        below = float(Scalar.of(marginal, element).cdf(0.0))
        sign = "negative" if below > 0.5 else "positive"
        yield (
            f"The coefficient of {parameter.name[5:-1]} is {_estimate(parameter)}, and is {sign} "
            f"with {_probability(max(below, 1 - below))}."
        )
    last = (
        f"About its fitted value, {target} varies with an sd of {_estimate(fit.noise['sigma2'])}."
    )
    if baselines := list(_baselines(fit)):
        last += f" Categories are measured against {_some(baselines)}."
    if design and design.formula and design.parsed.has_interaction:
        last += " With an interaction, a term's own coefficient holds where its partners are 0."
    yield from (last, *_more(len(terms), "coefficient"))


def _baselines(fit: Fit) -> Iterator[str]:
    design, names = saved_design(fit.posterior), fit.posterior.columns or ()
    for column, levels in design.levels.items() if design else ():
        coded = re.compile(
            rf"(?:^|:)(?:C\()?`?{re.escape(column)}`?(?:[,)].*?)?\[T\.(.*?)\](?=:|$)"
        )
        present = {level for name in names for level in coded.findall(name)}
        absent = [level for level in levels if str(level) not in present]
        if len(absent) == 1:
            yield f"{column} = {absent[0]}"


def _more(total: int, noun: str) -> list[str]:
    more = total - _MOST_SENTENCES
    return [f"The tables have {count(more, f'more {noun}')}."] if more > 0 else []


def _some(names: Sequence[str]) -> str:
    if len(names) > _MOST_SENTENCES:
        names = [*names[:3], f"{len(names) - 3} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
