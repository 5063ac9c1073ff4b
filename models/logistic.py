"""A model past the limits of exact posteriors: five coefficients, and no Gaussian likelihood.

`check` refuses it. `calibrate` tests the sampler on data simulated from the model.

Data: simulated.

Expected verdict: none from check; agree from calibrate.
"""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))
y = rng.logistic(X @ [1.0, -1.0, 0.5, 0.0, 0.0]) > 0

with pm.Model() as model:
    coef = pm.Normal("coef", 0, 1, shape=5)
    pm.Bernoulli("y", logit_p=X @ coef, observed=y)
