"""An unknown mean and variance, with one of the conjugate families as the closed form.

The family calls its variables mu and sigma2, so the model does too.

Data: the wing lengths of nine midges, in mm (Grogan and Wirth, 1981).

Expected verdict: agree.
"""

import pymc as pm

import ppl_estimation as pe

wing_length = [1.64, 1.70, 1.72, 1.74, 1.82, 1.82, 1.82, 1.90, 2.08]

with pm.Model() as model:
    sigma2 = pm.InverseGamma("sigma2", alpha=3, beta=0.05)
    sigma = pm.Deterministic("sigma", pm.math.sqrt(sigma2))
    mu = pm.Normal("mu", 1.9, sigma)
    pm.Normal("wing_length", mu, sigma, observed=wing_length)

closed_form = pe.NormalInverseGamma(mean=1.9, kappa=1, alpha=3, beta=0.05).update(wing_length)
