"""A posterior with an edge, and a right derivation that the sampler has to live up to.

No x can exceed theta, so the posterior is zero below the largest x, and falls as theta**-4 above
it. The interval transform tells NUTS of that edge. Without it, NUTS runs into the edge and
diverges. The transform is part of the model, so the report's posteriors after fewer rows start at 8
too; leave it out to see the edge move with each row.

Data: the worked example in chapter 3 of Duda, Hart and Stork, Pattern Classification.

Expected verdict: agree.
"""

import pymc as pm
from scipy import stats

x = [4.0, 7.0, 2.0, 8.0]

with pm.Model() as model:
    above_the_data = pm.distributions.transforms.Interval(max(x), 10)
    theta = pm.Uniform("theta", 0, 10, default_transform=above_the_data, initval=9)
    pm.Uniform("x", 0, theta, observed=x)

closed_form = {"theta": stats.truncpareto(len(x) - 1, 10 / max(x), scale=max(x))}
