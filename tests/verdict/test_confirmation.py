import numpy as np
import pytest
from scipy import stats

from benchmarks.verdict import autoregressive
from ppl_estimation.verdict.confirmation import confirm
from ppl_estimation.verdict.exact.basis import ExactBasis
from ppl_estimation.verdict.exact.marginals import as_reference

NORMAL = {"x": stats.norm()}


class Sampler:
    """Gives one kind of run after another, and the last kind from then on."""

    def __init__(self, *kinds):
        self.kinds, self.lengths, self.seeds = kinds, [], []

    def __call__(self, draws, seed):
        kind = self.kinds[min(len(self.lengths), len(self.kinds) - 1)]
        self.lengths.append(draws)
        self.seeds.append(seed)
        z = autoregressive(np.random.default_rng(seed), draws=draws, dim=1)[..., 0]
        return {"x": {"right": z, "biased": z + 0.3, "stuck": 0 * z}[kind]}


@pytest.mark.parametrize(
    ("kinds", "lengths", "status"),
    [
        (["right"], [1000], "agree"),
        (["biased", "right"], [1000, 4000], "agree"),
        (["biased"], [1000, 4000], "disagree"),
        (["stuck", "stuck", "right"], [1000, 4000, 16000], "agree"),
        (["stuck", "stuck", "biased"], [1000, 4000, 16000], "disagree"),
        (["stuck"], [1000, 4000, 16000], "inconclusive"),
    ],
)
def test_anything_but_agree_is_tried_again_on_fresh_longer_chains(
    kinds, lengths, status, monkeypatch
):
    sampler, messages = Sampler(*kinds), []
    monkeypatch.setattr("ppl_estimation.progress.logger.debug", messages.append)
    draws, judgement = confirm(sampler, ExactBasis(as_reference(NORMAL)), seed=0)
    verdict = judgement.verdict
    assert (sampler.lengths, verdict.status) == (lengths, status)
    assert draws["x"].shape == (4, lengths[-1])
    assert len(set(sampler.seeds)) == len(lengths) == len(messages) + 1
    assert ("fresh chains" in str(verdict)) == bool(messages)


@pytest.mark.parametrize("checks", [1, 30])
def test_all_runs_that_can_disagree_share_a_level_under_one_in_a_thousand(checks):
    levels = [
        confirm(Sampler(*kinds), ExactBasis(as_reference(NORMAL)), seed=0, checks=checks)[
            1
        ].verdict.alpha
        for kinds in (["biased"], ["stuck", "stuck", "biased"])
    ]
    assert checks * sum(levels) < 0.001


def test_the_seed_decides_everything():
    first, again, other = (
        confirm(Sampler("biased"), ExactBasis(as_reference(NORMAL)), seed=seed)[1].verdict
        for seed in (1, 1, 2)
    )
    assert first == again != other
