"""The smallest example: a model, and its posterior as a SciPy distribution.

Data: made up, 2 heads in 10 tosses.

Expected verdict: agree.
"""

import pymc as pm
from scipy import stats

tosses, heads = 10, 2

with pm.Model() as model:
    theta = pm.Beta("theta", 1, 1)
    pm.Binomial("heads", tosses, theta, observed=heads)

closed_form = {"theta": stats.beta(1 + heads, 1 + tosses - heads)}
