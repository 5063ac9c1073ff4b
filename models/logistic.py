"""A model with no exact posterior: five coefficients, and no Gaussian likelihood.

`check` judges its draws by the log density. `calibrate` tests the sampler on simulated data.

Data: simulated.

Expected verdict: agree.
"""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 5))
y = rng.logistic(X @ [1.0, -1.0, 0.5, 0.0, 0.0]) > 0

with pm.Model() as model:
    coef = pm.Normal("coef", 0, 1, shape=5)
    pm.Bernoulli("y", logit_p=X @ coef, observed=y)
