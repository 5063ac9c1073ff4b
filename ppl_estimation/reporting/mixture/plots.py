"""The figures of the ``mixture`` report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...workflows.mixture.record import Component, MixtureMarginal, MixtureResult
from .. import figures
from ..page import Figure, count

_MOST_HISTOGRAMS, _MOST_SERIES = 12, 4
"""As many panels as keep each figure to one screen."""
_ONE = {"color": "#6e7781", "linestyle": "--", "linewidth": 1.4}
_RADIUS_95 = 2.4477
"""A Gaussian in the plane has 95% of its mass within this many standard deviations."""


def _colours(labels: Any) -> Any:
    return np.array(figures.PALETTE)[np.asarray(labels) % len(figures.PALETTE)]


def _keys(result: MixtureResult) -> dict[str, Any]:
    """Give legend entries, for as many components as have a colour of their own."""
    shown = range(min(len(result.components), len(figures.PALETTE)))
    name = result.noun.capitalize()
    return {f"{name} {k + 1}": Line2D([], [], color=str(_colours(k)), linewidth=5) for k in shown}


def _limits(marginal: MixtureMarginal) -> tuple[float, float]:
    return marginal.grid[0], marginal.grid[-1]


def _beyond(marginals: Sequence[MixtureMarginal]) -> str:
    outside = sum(marginal.outside for marginal in marginals)
    return f" Beyond the axes: {count(outside, 'extreme value')}." if outside else ""


def _which(shown: int, result: MixtureResult) -> str:
    if shown == len(result.view.marginals):
        return ""
    return f" These are the {shown} columns in which the {result.noun}s differ most."


@figures.drawing()
def histograms(result: MixtureResult) -> Figure:
    """Draw each column under one Gaussian and under the mixture."""
    chosen = [each for _, each in sorted(list(result.view.marginals.items())[:_MOST_HISTOGRAMS])]
    figure, axes = figures.panels(len(chosen), columns=2 if len(chosen) == 4 else 3, height=2.7)
    for panel, marginal in zip(axes, chosen, strict=True):
        data = panel.stairs(marginal.heights, marginal.edges, fill=True, color=figures.DATA)
        for k, part in enumerate(marginal.parts):
            panel.fill_between(marginal.grid, part, color=str(_colours(k)), alpha=0.3, linewidth=0)
        (one,) = panel.plot(marginal.grid, marginal.one_gaussian, **_ONE)
        (mixed,) = panel.plot(marginal.grid, marginal.mixture, color=figures.EXACT)
        top = min(max(marginal.mixture.max(), marginal.heights.max()), 2 * marginal.heights.max())
        panel.set(xlabel=marginal.column, yticks=[], xlim=_limits(marginal), ylim=(0, 1.05 * top))
        panel.spines["left"].set_visible(False)
        panel.xaxis.set_major_locator(ticker.MaxNLocator(5))
    figures.legend(figure, {"Data": data, "One Gaussian": one, "Mixture": mixed})
    return figures.finish(
        figure,
        alt="A histogram of each column under the densities of one Gaussian and of the mixture.",
        caption=f"Each column's density. The shaded humps are the {result.noun}s, times their "
        f"weights.{_which(len(chosen), result)}{_beyond(chosen)}",
    )


@figures.drawing()
def plane(result: MixtureResult) -> Figure:
    """Draw two columns twice: under one Gaussian, and under the components."""
    view = result.view
    pair = sorted(list(view.marginals)[:2])
    x, y = (view.marginals[at] for at in pair)
    figure, (left, right) = figures.panels(2, height=3.8)
    title = count(len(result.components), result.noun)
    for panel, name, colours in [
        (left, "One Gaussian", _ONE["color"]),
        (right, title, _colours(view.labels)),
    ]:
        size = 12 if len(view.rows) < 1000 else 4
        panel.scatter(*view.rows[:, pair].T, size, colours, alpha=0.6, lw=0, rasterized=True)
        panel.set(title=name, xlabel=x.column, ylabel=y.column, xlim=_limits(x), ylim=_limits(y))
    _ellipses(left, result.one_gaussian, pair, figures.EXACT)
    for k, component in enumerate(result.components):
        _ellipses(right, component, pair, str(_colours(k)))
    figures.legend(figure, _keys(result))
    return figures.finish(
        figure,
        alt=f"Scatter plots of {y.column} against {x.column}, under one Gaussian and {title}.",
        caption="Each ellipse holds 95% of its Gaussian. A row has the colour of its "
        f"{result.noun}, and is drawn if it has both values.{_which(2, result)}{_beyond([x, y])}",
    )


def _ellipses(panel: Axes, component: Component, pair: list[int], colour: str) -> None:
    angles = np.linspace(0, 2 * np.pi, 120)
    root = np.linalg.cholesky(component.cov[np.ix_(pair, pair)])
    outline = component.mean[pair, None] + _RADIUS_95 * root @ [np.cos(angles), np.sin(angles)]
    panel.plot(*outline, color=colour, linewidth=1.4)
    panel.plot(*component.mean[pair], "+", color=figures.EXACT, markersize=10)


@figures.drawing()
def series(result: MixtureResult) -> Figure:
    """Draw the columns through time in the colours of their states, above the probabilities."""
    view = result.view
    chosen = sorted(list(view.marginals.items())[:_MOST_SERIES])
    figure, axes = figures.panels(len(chosen) + 1, columns=1, height=1.9)
    figure.set_figwidth(figures.WIDTH)
    steps, size = view.steps + 1, 16 if len(view.rows) < 500 else 4
    for panel, (at, marginal) in zip(axes, chosen, strict=False):
        means = np.array([component.mean[at] for component in result.components])
        panel.plot(steps, view.rows[:, at], color=figures.DATA, lw=0.7, rasterized=True, zorder=0)
        panel.scatter(steps, view.rows[:, at], size, _colours(view.labels), lw=0, rasterized=True)
        panel.step(steps, means[view.labels], where="mid", color=figures.EXACT, linewidth=0.9)
        panel.set(ylabel=marginal.column, ylim=_limits(marginal))
        panel.sharex(axes[-1])
        panel.tick_params(labelbottom=False)
    colours = _colours(range(len(result.components)))
    axes[-1].stackplot(steps, view.probabilities.T, colors=colours, step="mid", rasterized=True)
    axes[-1].set(ylabel="Probability", ylim=(0, 1), xlim=(0.5, steps[-1] + 0.5))
    if view.times:
        ticks = np.linspace(0, len(steps) - 1, 10 if max(map(len, view.times)) < 9 else 5)
        axes[-1].set_xticks(steps[ticks.astype(int)], [view.times[int(i)][:20] for i in ticks])
    else:
        axes[-1].set_xlabel("Step")
    figures.legend(figure, _keys(result))
    thinned = f" {len(steps):,} evenly spaced steps are drawn." if len(steps) < result.rows else ""
    return figures.finish(
        figure,
        alt="The series coloured by state, above the probability of each state at each step.",
        caption="Colours follow the most probable path, and the dark line is its state's mean. "
        "Below is each state's probability given the whole sequence."
        f"{thinned}{_which(len(chosen), result)}{_beyond([each for _, each in chosen])}",
    )


@figures.drawing()
def bic(result: MixtureResult) -> Figure:
    """Draw the BIC against the number of components."""
    figure, (panel,) = figures.panels(1, height=2.6)
    numbers = [trial.n_components for trial in result.trials]
    panel.plot(numbers, [trial.bic for trial in result.trials], "o-")
    ring = {"markersize": 13, "markerfacecolor": "none", "color": figures.EXACT}
    panel.plot(result.fit.n_components, result.fit.bic, "o", **ring)
    panel.set(xlabel=f"{result.noun.capitalize()}s", ylabel="BIC", xticks=numbers)
    panel.margins(0.08)
    return figures.finish(
        figure,
        alt=f"BIC against the number of {result.noun}s.",
        caption="Lower is better, and a difference under about 6 is weak evidence. The ring marks "
        "the fit that this report shows.",
    )


@figures.drawing()
def history(result: MixtureResult) -> Figure:
    """Draw the objective by iteration."""
    figure, (panel,) = figures.panels(1, height=2.6)
    name = "Log-likelihood + log prior" if result.fit.rule == "map" else "Log-likelihood"
    panel.plot(result.history, marker="o" if len(result.history) < 60 else "", markersize=3.5)
    panel.set(xlabel="Iteration", ylabel=name)
    panel.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    panel.ticklabel_format(axis="y", useOffset=False)
    return figures.finish(
        figure,
        alt=f"{name} by iteration of EM.",
        caption=f"{name} by iteration, for the best of the starts. EM cannot lower it.",
    )
