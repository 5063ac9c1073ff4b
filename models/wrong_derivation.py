"""A slip that sampling would never show: n - 1 for n in the posterior precision of a mean.

With 500 rows the posterior sd is 0.1% too large. Millions of draws would be needed to see
that. The closed form is compared with the model's density instead.

Data: simulated.

Expected verdict: disagree, caused by the closed form.
"""

import numpy as np
import pymc as pm
from scipy import stats

prior_sd, noise_sd = 10.0, 2.0
x = np.random.default_rng(0).normal(3, noise_sd, size=500)

with pm.Model() as model:
    mu = pm.Normal("mu", 0, prior_sd)
    pm.Normal("x", mu, noise_sd, observed=x)

mean = x.sum() / (len(x) + (noise_sd / prior_sd) ** 2)
precision = 1 / prior_sd**2 + (len(x) - 1) / noise_sd**2  # The slip: this should be len(x).
closed_form = {"mu": stats.norm(mean, precision**-0.5)}
