"""A regression with no closed form, because sigma is half-normal. It still has an exact posterior.

Given sigma the model is Gaussian, so only sigma needs numerical integration.

Data: simulated.

Expected verdict: agree.
"""

import numpy as np
import pymc as pm

rng = np.random.default_rng(0)
X = np.column_stack([np.ones(40), rng.normal(size=(40, 2))])
y = rng.normal(X @ [1.0, 0.5, -2.0], 0.8)

with pm.Model(coords={"predictor": ["intercept", "dose", "age"]}) as model:
    coef = pm.Normal("coef", 0, 5, dims="predictor")
    sigma = pm.HalfNormal("sigma", 2)
    pm.Deterministic("contrast", coef[1] - coef[2])
    pm.Normal("y", pm.Data("X", X) @ coef, sigma, observed=y)
